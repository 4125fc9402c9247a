// A 3x3 convolution with bias and ReLU, on channels-last images at any batch up to 8.

func.func @layer(%x: tensor<?x16x8x8xf32> {dnn.name = "x", dnn.layout = "NHWC"},
                 %w: tensor<32x16x3x3xf32> {dnn.name = "w", dnn.layout = "NHWC"},
                 %bias: tensor<32xf32> {dnn.name = "bias"})
    -> (tensor<?x32x8x8xf32> {dnn.name = "y", dnn.layout = "NHWC"})
    attributes {dnn.max_batch = 8} {
  %sum = dnn.conv %x, %w pad [1, 1] acc f32
      : (tensor<?x16x8x8xf32>, tensor<32x16x3x3xf32>) -> tensor<?x32x8x8xf32>
  %biases = dnn.broadcast %bias dims [1] : tensor<32xf32> -> tensor<?x32x8x8xf32>
  %biased = arith.addf %sum, %biases : tensor<?x32x8x8xf32>
  %zero = arith.constant dense<0.0> : tensor<f32>
  %zeros = dnn.broadcast %zero dims [] : tensor<f32> -> tensor<?x32x8x8xf32>
  %y = arith.maximumf %biased, %zeros : tensor<?x32x8x8xf32>
  return %y : tensor<?x32x8x8xf32>
}
