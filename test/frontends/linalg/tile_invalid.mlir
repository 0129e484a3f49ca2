// RUN: ttl-opt %s --split-input-file --verify-diagnostics --ttl-tile-elementwise

!t = tensor<4x4xf32>
func.func @matmul(%x: !t) -> !t {
  // expected-error @below {{linalg.matmul is not an elementwise op}}
  %y = linalg.matmul ins(%x, %x : !t, !t) outs(%x : !t) -> !t
  return %y : !t
}

// -----

!t = tensor<4x4xf32>
func.func @transpose(%x: !t) -> !t {
  // expected-error @below {{not elementwise: operand 0 has the map}}
  %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i, j)>],
                       iterator_types = ["parallel", "parallel"]} ins(%x : !t) outs(%x : !t) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> !t
  return %y : !t
}

// -----

!t = tensor<4x4xf32>
func.func @broadcast(%x: !t, %row: tensor<4xf32>) -> !t {
  // expected-error @below {{not elementwise: operand 0 has the map}}
  %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i, j)>],
                       iterator_types = ["parallel", "parallel"]} ins(%row : tensor<4xf32>) outs(%x : !t) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> !t
  return %y : !t
}

// -----

func.func @sum(%x: tensor<4xf32>, %zero: tensor<f32>) -> tensor<f32> {
  // expected-error @below {{not elementwise: it reduces}}
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>],
                       iterator_types = ["reduction"]} ins(%x : tensor<4xf32>) outs(%zero : tensor<f32>) {
  ^bb0(%in: f32, %out: f32):
    %total = arith.addf %in, %out : f32
    linalg.yield %total : f32
  } -> tensor<f32>
  return %y : tensor<f32>
}

// -----

!t = tensor<4xf32>
func.func @iota(%x: !t) -> !t {
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%x : !t) {
  ^bb0(%out: f32):
    // expected-error @below {{linalg.index is not an elementwise op}}
    %i = linalg.index 0 : index
    linalg.yield %out : f32
  } -> !t
  return %y : !t
}

// -----

!t = tensor<4xf32>
func.func @yields_nothing(%x: !t) -> !t {
  // expected-error @below {{yield an element of each}}
  %y = linalg.map ins(%x : !t) outs(%x : !t) (%in: f32) { linalg.yield }
  return %y : !t
}

// -----

// expected-error @below {{it has a tensor of shape 5 beside one of 4}}
func.func @two_shapes(%x: tensor<4xf32>, %y: tensor<5xf32>) -> (tensor<4xf32>, tensor<5xf32>) {
  return %x, %y : tensor<4xf32>, tensor<5xf32>
}

// -----

!t = tensor<?x?xf32>
func.func @swapped_sizes(%x: !t, %s: f32) -> !t {
  %c1 = arith.constant 1 : index
  %n = tensor.dim %x, %c1 : !t
  // expected-error @below {{size 0 of this tensor.splat must be a constant, or a tensor.dim of axis 0}}
  %y = tensor.splat %s[%n, %n] : !t
  return %y : !t
}

// -----

func.func @table() -> tensor<2xf32> {
  // expected-error @below {{a constant tensor must repeat one value}}
  %y = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
  return %y : tensor<2xf32>
}

// -----

!t = tensor<4xf32>
func.func @undefined(%x: !t) -> !t {
  // expected-note @below {{they come from here}}
  %empty = tensor.empty() : !t
  // expected-error @below {{reads elements that nothing has written}}
  %y = linalg.add ins(%x, %empty : !t, !t) outs(%empty : !t) -> !t
  return %y : !t
}

// -----

// expected-error @below {{argument 0 is tensor<4xi32>: only ranked tensors and scalars of bf16, f16 or f32}}
func.func @integers(%x: tensor<4xi32>) -> tensor<4xi32> {
  return %x : tensor<4xi32>
}

// -----

!t = tensor<4xf32>
func.func @through_f64(%x: !t) -> !t {
  // expected-error @below {{arith.extf is not supported on f64}}
  %wide = arith.extf %x : !t to tensor<4xf64>
  %y = arith.truncf %wide : tensor<4xf64> to !t
  return %y : !t
}

// -----

func.func @f64_constants(%x: tensor<4xf32>) -> tensor<4xf32> {
  %c = arith.constant 2.0 : f64
  // expected-error @below {{math.sqrt is not supported on f64}}
  %root = math.sqrt %c : f64
  return %x : tensor<4xf32>
}

// -----

func.func @bits(%x: tensor<4xf32>, %s: f32) -> tensor<4xf32> {
  // expected-error @below {{arith.bitcast is not supported in an elementwise function}}
  %bits = arith.bitcast %s : f32 to i32
  return %x : tensor<4xf32>
}

// -----

func.func @huge_power(%x: tensor<4xf32>, %s: f32) -> tensor<4xf32> {
  %n = arith.constant 16777217 : i32
  // expected-error @below {{the exponent of math.fpowi must be a constant of at most 2^24}}
  %power = math.fpowi %s, %n : f32, i32
  return %x : tensor<4xf32>
}

// -----

// expected-error @below {{result 0 is f32, but must be a tensor with at least one axis}}
func.func @scalar(%x: f32) -> f32 {
  return %x : f32
}

// -----

// expected-error @below {{an elementwise function has a result}}
func.func @no_result(%x: tensor<4xf32>) {
  return
}

// -----

// expected-error @below {{the tensors have rank 17; the limit is 16}}
func.func @deep(%x: tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>) -> tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32> {
  return %x : tensor<1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1x1xf32>
}

// -----

// expected-error @below {{has a body of one block}}
func.func private @declared(tensor<4xf32>) -> tensor<4xf32>

// -----

// expected-note @below {{this is the function}}
func.func @first(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}
// expected-error @below {{holds one elementwise function}}
func.func @second(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}

// -----

!t = tensor<4xf32>
func.func @one_input(%x: !t) -> !t {
  // expected-error @below {{linalg.add: it has 1 ins and 1 outs, but needs 2 and 1}}
  %y = linalg.add ins(%x : !t) outs(%x : !t) -> !t
  return %y : !t
}

// -----

!t = tensor<4xf32>
func.func @unknown_kind(%x: !t) -> !t {
  // expected-error @below {{the function 'div_unsigned' is not supported}}
  %y = linalg.elementwise <div_unsigned> ins(%x, %x : !t, !t) outs(%x : !t) -> !t
  return %y : !t
}

// -----

!t = tensor<4xi32>
func.func @integer_add(%x: !t) -> !t {
  // expected-error @below {{linalg.add: elements of i32 are not supported}}
  %y = linalg.add ins(%x, %x : !t, !t) outs(%x : !t) -> !t
  return %y : !t
}

// -----

!t = tensor<4xf32>
func.func @short_body(%x: !t) -> !t {
  // expected-error @below {{its body must take one element of each input}}
  %y = linalg.map ins(%x, %x : !t, !t) outs(%x : !t) (%in: f32) { linalg.yield %in : f32 }
  return %y : !t
}

// -----

!t = tensor<4xf32>
func.func @other_mask(%x: !t, %mask: tensor<5xi1>) -> !t {
  // expected-error @below {{but must be tensor<4xi1>}}
  %y = arith.select %mask, %x, %x : tensor<5xi1>, !t
  return %y : !t
}

// -----

func.func @not_an_integer(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @below {{it converts integers to floats}}
  %y = arith.sitofp %x : tensor<4xf32> to tensor<4xf32>
  return %y : tensor<4xf32>
}
