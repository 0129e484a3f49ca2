// RUN: ttl-opt %s --split-input-file --verify-diagnostics --ttl-tile-tensors

!t = tensor<4xf32>
func.func @yields_nothing(%x: !t) -> !t {
  // expected-error @below {{yield an element of each}}
  %y = linalg.map ins(%x : !t) outs(%x : !t) (%in: f32) { linalg.yield }
  return %y : !t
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

// expected-error @below {{a function has a result}}
func.func @no_result(%x: tensor<4xf32>) {
  return
}

// -----

// expected-error @below {{argument 0 has rank 17; the limit is 16}}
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
// expected-error @below {{holds one function}}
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

// -----

// expected-error @below {{argument 0 is tensor<4xf64>: only ranked tensors and scalars of}}
func.func @doubles(%x: tensor<4xf64>) -> tensor<4xf64> {
  return %x : tensor<4xf64>
}

// -----

// expected-error @below {{ttl.dtypes must name the type of each argument and result}}
func.func @misnamed(%x: tensor<4xi8>) -> tensor<4xi8> attributes {ttl.dtypes = ["i8", "f32"]} {
  return %x : tensor<4xi8>
}

// -----

func.func @bits(%x: tensor<4xf32>) -> tensor<4xi32> {
  // expected-error @below {{arith.bitcast is not supported in a tensor program}}
  %bits = arith.bitcast %x : tensor<4xf32> to tensor<4xi32>
  return %bits : tensor<4xi32>
}

// -----

func.func @branch(%x: tensor<4xf32>, %which: i1) -> tensor<4xf32> {
  // expected-error @below {{scf.if is not supported in a tensor program}}
  %y = scf.if %which -> tensor<4xf32> { scf.yield %x : tensor<4xf32> } else { scf.yield %x : tensor<4xf32> }
  return %y : tensor<4xf32>
}

// -----

func.func @huge_power(%x: tensor<4xf32>, %n: tensor<4xi32>) -> tensor<4xf32> {
  // expected-error @below {{the exponent of math.fpowi must be known to be below 2^24}}
  %power = math.fpowi %x, %n : tensor<4xf32>, tensor<4xi32>
  return %power : tensor<4xf32>
}

// -----

func.func @wide(%x: tensor<4xi32>) -> tensor<4xi64> {
  %wide = arith.extsi %x : tensor<4xi32> to tensor<4xi64>
  // expected-error @below {{arith.muli may need more than the 32 signed bits}}
  %y = arith.muli %wide, %wide : tensor<4xi64>
  return %y : tensor<4xi64>
}

// -----

!t = tensor<4xf32>
func.func @lookup(%x: !t, %places: tensor<4xi32>) -> !t {
  %y = linalg.map ins(%places : tensor<4xi32>) outs(%x : !t) (%place: i32) {
    %i = arith.index_cast %place : i32 to index
    // expected-error @below {{affine.apply is not supported where it depends on elements}}
    %j = affine.apply affine_map<(i) -> (i floordiv 2)>(%i)
    %found = tensor.extract %x[%j] : !t
    linalg.yield %found : f32
  }
  return %y : !t
}

// -----

!t = tensor<4xf32>
func.func @beyond(%x: !t) -> !t {
  %y = linalg.map ins(%x : !t) outs(%x : !t) (%in: f32) {
    %i = linalg.index 0 : index
    %twice = arith.addi %i, %i : index
    // expected-error @below {{this tensor.extract may leave its tensor}}
    %found = tensor.extract %x[%twice] : !t
    linalg.yield %found : f32
  }
  return %y : !t
}

// -----

func.func @slice(%x: tensor<4xf32>) -> tensor<3xf32> {
  // expected-error @below {{this slice leaves its tensor}}
  %y = tensor.extract_slice %x[2] [3] [1] : tensor<4xf32> to tensor<3xf32>
  return %y : tensor<3xf32>
}

// -----

func.func @extents(%x: tensor<4x5xf32>, %sum: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-error @below {{shape's dimension #0 to be 5, but found 4}}
  %y = linalg.matmul ins(%x, %x : tensor<4x5xf32>, tensor<4x5xf32>) outs(%sum : tensor<4x4xf32>) -> tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}

// -----

func.func @running(%x: tensor<4xf32>, %first: tensor<f32>) -> tensor<f32> {
  // expected-error @below {{result 0 of this reduction must be a sum, a product, an extreme or its position}}
  %y = linalg.reduce ins(%x : tensor<4xf32>) outs(%first : tensor<f32>) dimensions = [0] (%in: f32, %out: f32) {
    %half = math.sqrt %out : f32
    %next = arith.addf %half, %in : f32
    linalg.yield %next : f32
  }
  return %y : tensor<f32>
}

// -----

func.func @parity(%x: tensor<4xi32>, %first: tensor<i32>) -> tensor<i32> {
  %y = linalg.reduce ins(%x : tensor<4xi32>) outs(%first : tensor<i32>) dimensions = [0] (%in: i32, %out: i32) {
    // expected-error @below {{a reduction by arith.muli is not supported on i32}}
    %next = arith.muli %out, %in : i32
    linalg.yield %next : i32
  }
  return %y : tensor<i32>
}

// -----

func.func @ramp(%x: tensor<4xi32>) -> tensor<6xi32> {
  // expected-error @below {{tensor.pad is supported only with one value for all the padding}}
  %y = tensor.pad %x low[1] high[1] {
  ^bb0(%i: index):
    %place = arith.index_cast %i : index to i32
    tensor.yield %place : i32
  } : tensor<4xi32> to tensor<6xi32>
  return %y : tensor<6xi32>
}

// -----

// expected-error @below {{a size of out is no multiple of the open size: fix the sizes in the types}}
func.func @square(%x: tensor<?xf32>, %s: f32) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %area = arith.muli %n, %n : index
  %y = tensor.splat %s[%area] : tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

func.func @marks(%x: tensor<4xf32>, %y: tensor<5xf32>) -> (tensor<4xf32>, tensor<5xf32>) attributes {ttl.fused} {
  %a = math.exp %x {ttl.kernels = array<i64: 0>} : tensor<4xf32>
  // expected-error @below {{the values of one kernel must have one shape}}
  %b = math.exp %y {ttl.kernels = array<i64: 0>} : tensor<5xf32>
  return %a, %b : tensor<4xf32>, tensor<5xf32>
}

// -----

// expected-error @below {{an affine map multiplies and divides only by constants and symbols}}
#square = affine_map<(i, j) -> (i * j)>

// -----

// expected-error @below {{a divisor in an affine map must be positive}}
#nothing = affine_map<(i) -> (i mod 0)>

// -----

!t = tensor<4xf32>
func.func @symbols(%x: !t) -> !t {
  // expected-error @below {{unexpected symbols in indexing_map}}
  %y = linalg.generic {indexing_maps = [affine_map<(i)[s] -> (i)>, affine_map<(i)[s] -> (i)>],
                       iterator_types = ["parallel"]} ins(%x : !t) outs(%x : !t) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> !t
  return %y : !t
}

// -----

!t = tensor<4xf32>
func.func @squares(%x: !t) -> !t {
  %y = linalg.map ins(%x : !t) outs(%x : !t) (%in: f32) {
    %i = linalg.index 0 : index
    // expected-error @below {{affine.apply is not supported where it multiplies two indices}}
    %j = affine.apply affine_map<(i)[s] -> (i * s)>(%i)[%i]
    %found = tensor.extract %x[%j] : !t
    linalg.yield %found : f32
  }
  return %y : !t
}
