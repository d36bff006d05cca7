// Complex numbers in a global, in device memory, as a kernel's argument and in host code.
memref.global constant @z : memref<4xcomplex<f32>> = dense<[(3.0, 4.0), (-5.0, 12.0), (0.0, 0.0), (8.0, -6.0)]>

func.func @show(%z: complex<f32>) {
  %re = complex.re %z : complex<f32>
  %im = complex.im %z : complex<f32>
  %pair = vector.from_elements %re, %im : vector<2xf32>
  vector.print %pair : vector<2xf32>
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %w = complex.constant [1.0 : f32, -2.0 : f32] : complex<f32>
  %z = memref.get_global @z : memref<4xcomplex<f32>>
  %out = gpu.alloc () : memref<4x3xcomplex<f32>>
  gpu.memset %out, %w : memref<4x3xcomplex<f32>>, complex<f32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%i, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    %x = memref.load %z[%i] : memref<4xcomplex<f32>>
    %old = memref.load %out[%i, %c0] : memref<4x3xcomplex<f32>>
    %bar = complex.conj %x : complex<f32>
    %product = complex.mul %bar, %w : complex<f32>
    %sum = complex.add %product, %old : complex<f32>
    memref.store %sum, %out[%i, %c0] : memref<4x3xcomplex<f32>>
    %quotient = complex.div %product, %w : complex<f32>
    memref.store %quotient, %out[%i, %c1] : memref<4x3xcomplex<f32>>
    %size = complex.abs %x : complex<f32>
    %minus = complex.neg %x : complex<f32>
    %differs = complex.neq %x, %minus : complex<f32>
    %flag = arith.uitofp %differs : i1 to f32
    %both = complex.create %size, %flag : complex<f32>
    %shifted = complex.sub %both, %w : complex<f32>
    memref.store %shifted, %out[%i, %c2] : memref<4x3xcomplex<f32>>
    gpu.terminator
  }
  affine.for %i = 0 to 4 {
    affine.for %j = 0 to 3 {
      %x = affine.load %out[%i, %j] : memref<4x3xcomplex<f32>>
      func.call @show(%x) : (complex<f32>) -> ()
    }
  }
  return
}
