// erf(x) + 1 keeps erf's bound, though it is one exponential of a polynomial.
// RUN: dnn-gen run %s --verify --target gfx942
// RUN: env DNN_CUDA_LIBRARY=%ptxsim dnn-gen run %s --verify --target sm_90
// RUN: dnn-gen compile %s --target gfx942 --emit llvm | FileCheck %s --implicit-check-not=ocml --implicit-check-not=fdiv
// CHECK: llvm.amdgcn.exp2

func.func @f(%x: tensor<100000xf32>) -> tensor<100000xf32> {
  %one = arith.constant dense<1.0> : tensor<100000xf32>
  %wide = arith.constant dense<4.0> : tensor<100000xf32>
  %0 = arith.mulf %x, %wide : tensor<100000xf32>
  %1 = math.erf %0 : tensor<100000xf32>
  %2 = arith.addf %one, %1 : tensor<100000xf32>
  return %2 : tensor<100000xf32>
}
