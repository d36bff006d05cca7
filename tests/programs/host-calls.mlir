// Recursion, an indirect call and a parallel reduction in host code.
func.func @fibonacci(%n: index) -> index {
  %c1 = index.constant 1
  %is_small = index.cmp ule(%n, %c1)
  cf.cond_br %is_small, ^done(%n : index), ^recurse
^recurse:
  %n1 = index.sub %n, %c1
  %n2 = index.sub %n1, %c1
  %a = call @fibonacci(%n1) : (index) -> index
  %b = call @fibonacci(%n2) : (index) -> index
  %sum = index.add %a, %b
  cf.br ^done(%sum : index)
^done(%result: index):
  return %result : index
}
func.func @main() {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %c20 = arith.constant 20 : index
  %f = func.constant @fibonacci : (index) -> index
  %sum = scf.parallel (%i) = (%c0) to (%c20) step (%c3) init (%c0) -> index {
    %term = func.call_indirect %f(%i) : (index) -> index
    scf.reduce(%term : index) {
    ^bb0(%a: index, %b: index):
      %both = arith.addi %a, %b : index
      scf.reduce.return %both : index
    }
  }
  vector.print %sum : index
  scf.forall (%i, %j) = (1, 0) to (6, 2) step (3, 1) {
    %both = affine.apply affine_map<(i, j) -> (i * 10 + j)>(%i, %j)
    vector.print %both : index
  }
  return
}
