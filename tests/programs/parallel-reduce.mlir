// Two reductions over more iterations than a grid has threads, and one over none.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c700 = arith.constant 700 : index
  %start = arith.constant 5 : i64
  %sum, %largest = scf.parallel (%i, %j) = (%c1, %c0) to (%c700, %c700) step (%c3, %c1) init (%start, %c0) -> (i64, index) {
    %product = arith.muli %i, %j : index
    %wide = arith.index_cast %product : index to i64
    scf.reduce(%wide, %product : i64, index) {
    ^bb0(%a: i64, %b: i64):
      %both = arith.addi %a, %b : i64
      scf.reduce.return %both : i64
    }, {
    ^bb0(%a: index, %b: index):
      %both = arith.maxui %a, %b : index
      scf.reduce.return %both : index
    }
  }
  vector.print %sum : i64
  vector.print %largest : index
  %same = scf.parallel (%i) = (%c3) to (%c1) step (%c1) init (%c700) -> index {
    scf.reduce(%i : index) {
    ^bb0(%a: index, %b: index):
      %both = arith.muli %a, %b : index
      scf.reduce.return %both : index
    }
  }
  vector.print %same : index
  return
}
