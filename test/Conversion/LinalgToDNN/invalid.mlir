// RUN: dnn-opt %s --convert-linalg-to-dnn --split-input-file --verify-diagnostics

// Every op that cannot be taken is named, not just the first.
func.func @f(%x: tensor<2xf32>, %init: tensor<4xi32>) -> (tensor<4xf32>, tensor<4xi32>) {
  // expected-error @+1 {{cannot convert 'tensor.concat': the dnn dialect has no such operator}}
  %0 = tensor.concat dim(0) %x, %x : (tensor<2xf32>, tensor<2xf32>) -> tensor<4xf32>
  // expected-error @+1 {{cannot convert 'linalg.generic': expected only elementwise ops in its body but got 'linalg.index'}}
  %1 = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%init : tensor<4xi32>) {
  ^bb0(%out: i32):
    %i = linalg.index 0 : index
    %n = arith.index_cast %i : index to i32
    linalg.yield %n : i32
  } -> tensor<4xi32>
  return %0, %1 : tensor<4xf32>, tensor<4xi32>
}

// -----

func.func @f(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  // expected-error @+1 {{cannot convert 'tensor.empty': its users cannot absorb it}}
  %0 = tensor.empty() : tensor<2x2xf32>
  %1 = linalg.matmul ins(%x, %x : tensor<2x2xf32>, tensor<2x2xf32>) outs(%0 : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %1 : tensor<2x2xf32>
}

// -----

func.func @f(%x: tensor<2x2xf64>) -> tensor<2x2xf64> {
  // expected-error @+1 {{cannot convert 'linalg.matmul': 'dnn.gemm' op operand #0 must be}}
  %0 = linalg.matmul ins(%x, %x : tensor<2x2xf64>, tensor<2x2xf64>) outs(%x : tensor<2x2xf64>) -> tensor<2x2xf64>
  return %0 : tensor<2x2xf64>
}

// -----

func.func @f(%x: memref<2xf32>) {
  // expected-error @+1 {{expected ranked tensors of floats or signless integers but got memref<2xf32>}}
  linalg.exp ins(%x : memref<2xf32>) outs(%x : memref<2xf32>)
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %s: f32) -> tensor<2xf32> {
  // expected-error @+1 {{expected scalars from outside to be constants}}
  %0 = linalg.fill ins(%s : f32) outs(%x : tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// -----

func.func @f(%x: tensor<3xf32>, %w: tensor<3xf32>) -> tensor<3xf32> {
  %one = arith.constant 1.0 : f32
  %0 = tensor.pad %x low[1] high[1] {
  ^bb0(%i: index):
    tensor.yield %one : f32
  } : tensor<3xf32> to tensor<5xf32>
  // expected-error @+1 {{expected its input to be padded on spatial axes only, with zero}}
  %1 = linalg.conv_1d ins(%0, %w : tensor<5xf32>, tensor<3xf32>) outs(%x : tensor<3xf32>) -> tensor<3xf32>
  return %1 : tensor<3xf32>
}

// -----

func.func @f(%x: tensor<1x4x1xf32>, %w: tensor<3xf32>, %y: tensor<1x2x1xf32>) -> tensor<1x2x1xf32> {
  // expected-error @+1 {{expected a convolution, or sum or max pooling of floats}}
  %0 = linalg.pooling_nwc_min ins(%x, %w : tensor<1x4x1xf32>, tensor<3xf32>) outs(%y : tensor<1x2x1xf32>) -> tensor<1x2x1xf32>
  return %0 : tensor<1x2x1xf32>
}

// -----

func.func @f(%x: tensor<4xi32>, %y: tensor<i32>) -> tensor<i32> {
  // expected-error @+1 {{expected a body that ends in a sum, product, or signed minimum or maximum with the result}}
  %0 = linalg.reduce { arith.xori } ins(%x : tensor<4xi32>) outs(%y : tensor<i32>) dimensions = [0]
  return %0 : tensor<i32>
}

// -----

func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{expected a map that permutes and broadcasts but got (d0) -> (-d0 + 3)}}
  %0 = linalg.generic {indexing_maps = [affine_map<(i) -> (3 - i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]} ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

func.func @f(%x: tensor<4xf32>, %i: index) -> tensor<2xf32> {
  // expected-error @+1 {{expected constant offsets, sizes and strides}}
  %0 = tensor.extract_slice %x[%i] [2] [1] : tensor<4xf32> to tensor<2xf32>
  return %0 : tensor<2xf32>
}
