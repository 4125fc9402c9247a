// With stage=1, an elementwise kernel transposes through LDS.
// DEFINE: %{run} = env DNN_CUDA_LIBRARY=%ptxsim dnn-gen run %s --verify --json --config stage=1 --target
// RUN: %{run} sm_90
// RUN: %{run} gfx1201
// RUN: %{run} gfx942 --counters > %t.json
// RUN: grep -c '"lds_conflict_cycles":0,' %t.json | grep -x 4

func.func @odd_planes(%x: tensor<5x72x7x7xf16>) -> tensor<5x7x7x72xf16> {
  %y = dnn.transpose %x permutation [0, 2, 3, 1] : tensor<5x72x7x7xf16> -> tensor<5x7x7x72xf16>
  return %y : tensor<5x7x7x72xf16>
}

func.func @few_odd_columns(%x: tensor<3x19x200xbf16>) -> tensor<3x200x19xbf16> {
  %y = dnn.transpose %x permutation [0, 2, 1] : tensor<3x19x200xbf16> -> tensor<3x200x19xbf16>
  return %y : tensor<3x200x19xbf16>
}

func.func @bytes(%x: tensor<130x70xi8>) -> tensor<70x130xi8> {
  %y = dnn.transpose %x permutation [1, 0] : tensor<130x70xi8> -> tensor<70x130xi8>
  return %y : tensor<70x130xi8>
}

func.func @with_cast(%x: tensor<40x300xf32>) -> tensor<300x40xf16> {
  %t = dnn.transpose %x permutation [1, 0] : tensor<40x300xf32> -> tensor<300x40xf32>
  %y = arith.truncf %t : tensor<300x40xf32> to tensor<300x40xf16>
  return %y : tensor<300x40xf16>
}
