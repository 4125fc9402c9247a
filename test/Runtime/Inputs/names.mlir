// Names that are not C identifiers, or that would clash as such.

func.func @"a-b */ \22??/\0A"(%x: tensor<4xf16> {dnn.name = "int"}, %y: tensor<4xf16> {dnn.name = "x y"},
                             %z: tensor<4xf16> {dnn.name = "x-y"}) -> (tensor<4xf16> {dnn.name = "stream"}) {
  %0 = arith.addf %x, %y : tensor<4xf16>
  %1 = arith.addf %0, %z : tensor<4xf16>
  return %1 : tensor<4xf16>
}

func.func @find_entry(%x: tensor<4xi8>) -> tensor<4xi8> {
  %0 = arith.addi %x, %x : tensor<4xi8>
  return %0 : tensor<4xi8>
}
