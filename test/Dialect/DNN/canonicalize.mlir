// RUN: dnn-opt %s --canonicalize | FileCheck %s

!x = tensor<1x4x8xf16>

// CHECK-LABEL: @defaults
// CHECK: dnn.conv %arg0, %arg1 pad [1] acc f32
func.func @defaults(%x: !x, %w: tensor<4x4x3xf16>) -> !x {
  %y = dnn.conv %x, %w groups 1 strides [1] dilations [1] pad [1] pad_high [1] acc f32 : (!x, tensor<4x4x3xf16>) -> !x
  return %y : !x
}

// Output padding of a whole stride or more is taken from the high padding.
// CHECK-LABEL: @transposed
// CHECK: dnn.conv_backward_data %arg0, %arg1 strides [2] pad [1] groups 2 acc f32
// CHECK: dnn.conv_backward_data %arg0, %arg1 dilations [3] pad_high [-2] acc f32
func.func @transposed(%x: !x, %w: tensor<4x3x3xf16>) -> (tensor<1x6x16xf16>, tensor<1x3x16xf16>) {
  %a = dnn.conv_transpose %x, %w strides [2] pad [1] output_pad [1] groups 2 acc f32 : (!x, tensor<4x3x3xf16>) -> tensor<1x6x16xf16>
  %b = dnn.conv_transpose %x, %w dilations [3] output_pad [2] acc f32 : (!x, tensor<4x3x3xf16>) -> tensor<1x3x16xf16>
  return %a, %b : tensor<1x6x16xf16>, tensor<1x3x16xf16>
}

!one = tensor<1x4x1xf16>

// CHECK-LABEL: @whole_image
// CHECK-NEXT: dnn.reduce mean %arg0 axes [2] :
// CHECK-NEXT: dnn.reduce max %arg0 axes [2] propagate_nan : {{.*}} tensor<1x4x1xi8>)
// CHECK-NEXT: dnn.reduce mean %arg0 axes [2] :
func.func @whole_image(%x: !x) -> (!one, tensor<1x4x1xi8>, !one) {
  %a = dnn.pool avg %x adaptive : (!x) -> !one
  %b, %i = dnn.pool max %x window [8] index_by window : (!x) -> (!one, tensor<1x4x1xi8>)
  %c = dnn.pool avg %x window [11] pad_high [3] : (!x) -> !one
  return %a, %i, %c : !one, tensor<1x4x1xi8>, !one
}

// Padding that is counted, or that shifts the indices, keeps the window.
// CHECK-LABEL: @not_a_reduction
// CHECK-NEXT: dnn.pool avg_padded
// CHECK-NEXT: dnn.pool max
// CHECK-NEXT: dnn.pool avg
func.func @not_a_reduction(%x: !x) -> (!one, tensor<1x4x1xi8>, !one) {
  %a = dnn.pool avg_padded %x window [11] pad_high [3] : (!x) -> !one
  %b, %i = dnn.pool max %x window [10] pad [1] index_by window : (!x) -> (!one, tensor<1x4x1xi8>)
  %c = dnn.pool avg %x window [7] strides [2] : (!x) -> !one
  return %a, %i, %c : !one, tensor<1x4x1xi8>, !one
}

// CHECK-LABEL: @adaptive
// CHECK-NEXT: dnn.pool max %arg0 window [4] strides [4] : ({{.*}}) -> tensor<1x4x2xf16>
// CHECK-NEXT: dnn.pool_backward avg %{{.*}} window [4] strides [4] :
// CHECK-NEXT: dnn.pool avg %{{.*}} adaptive
func.func @adaptive(%x: !x) -> tensor<1x4x3xf16> {
  %a, %unused = dnn.pool max %x adaptive : (!x) -> (tensor<1x4x2xf16>, tensor<1x4x2xi32>)
  %b = dnn.pool_backward avg %a adaptive : (tensor<1x4x2xf16>) -> !x
  %c = dnn.pool avg %b adaptive : (!x) -> tensor<1x4x3xf16>
  return %c : tensor<1x4x3xf16>
}

// CHECK-LABEL: @views_cancel
// CHECK-NEXT: return %arg0
func.func @views_cancel(%x: !x) -> !x {
  %a = dnn.transpose %x permutation [1, 2, 0] : !x -> tensor<4x8x1xf16>
  %b = dnn.transpose %a permutation [2, 0, 1] : tensor<4x8x1xf16> -> !x
  %c = dnn.reshape %b : !x -> tensor<32xf16>
  %d = dnn.reshape %c : tensor<32xf16> -> !x
  %e = dnn.slice %d offsets [0, 0, 0] steps [1, 1, 1] : !x -> !x
  return %e : !x
}

// CHECK-LABEL: @broadcasts_merge
// CHECK-NEXT: dnn.broadcast %arg0 dims [1] : tensor<4xf16> -> tensor<1x4x8xf16>
func.func @broadcasts_merge(%x: tensor<4xf16>) -> !x {
  %a = dnn.broadcast %x dims [0] : tensor<4xf16> -> tensor<4x8xf16>
  %b = dnn.broadcast %a dims [1, 2] : tensor<4x8xf16> -> !x
  return %b : !x
}
