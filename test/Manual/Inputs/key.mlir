func.func @f(%a: tensor<128x64xf16>, %b: tensor<32x64xf16>) -> tensor<128x32xf16> {
  %0 = dnn.gemm %a, %b transpose_b acc f32
      : (tensor<128x64xf16>, tensor<32x64xf16>) -> tensor<128x32xf16>
  %1 = math.exp %0 : tensor<128x32xf16>
  return %1 : tensor<128x32xf16>
}
