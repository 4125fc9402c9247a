// Every config of this op spills under its cap on registers, and none without.
// REQUIRES: ptxas
// RUN: env -u DNN_PTXAS dnn-gen compile %s --target sm_90 --json -o %t.dnnb | FileCheck %s --implicit-check-not='"scratch_bytes":{{[1-9]}}'
// CHECK: "scratch_bytes":0

#a = #size.dim<"a", max = 262146, typical = 2>
#b = #size.dim<"b", max = 405, typical = 149>
func.func @f(%in0: tensor<?x4x?xf16> {dnn.strides = #size.list<[1, #a, 4 * #a]>, dnn.sizes = #size.list<[#a, 2 * #b]>})
    -> (tensor<?x4x?xf16> {dnn.strides = #size.list<[4 * #b, 1, 4]>, dnn.sizes = #size.list<[#a, #b]>}) {
  %0 = dnn.resize_backward linear align_corners %in0 scales [2.0] {dnn.sizes = #size.list<[#a, #b]>} : (tensor<?x4x?xf16>) -> (tensor<?x4x?xf16>)
  return %0 : tensor<?x4x?xf16>
}
