// Adds a bias to x, and takes a weighted sum of all of x from each element.
#all = affine_map<(n, r, c) -> (n, r, c)>
#column = affine_map<(n, r, c) -> (c)>
#one = affine_map<(n, r, c) -> ()>
func.func @centre(%x: tensor<?x3x5xf32>, %bias: tensor<5xf32>) -> (tensor<?x3x5xf32>, tensor<f32>) {
  %weights = arith.constant dense<[1.0, -2.0, 0.5, 4.0, 3.0]> : tensor<5xf32>
  %zero = arith.constant dense<0.0> : tensor<f32>
  %total = linalg.generic {indexing_maps = [#all, #column, #one],
                           iterator_types = ["reduction", "reduction", "reduction"]}
      ins(%x, %weights : tensor<?x3x5xf32>, tensor<5xf32>) outs(%zero : tensor<f32>) {
  ^bb0(%a: f32, %w: f32, %sum: f32):
    %term = arith.mulf %a, %w : f32
    %next = arith.addf %sum, %term : f32
    linalg.yield %next : f32
  } -> tensor<f32>
  %centred = linalg.generic {indexing_maps = [#all, #column, #one, #all],
                             iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%x, %bias, %total : tensor<?x3x5xf32>, tensor<5xf32>, tensor<f32>) outs(%x : tensor<?x3x5xf32>) {
  ^bb0(%a: f32, %b: f32, %t: f32, %old: f32):
    %biased = arith.addf %a, %b : f32
    %less = arith.subf %biased, %t : f32
    linalg.yield %less : f32
  } -> tensor<?x3x5xf32>
  return %centred, %total : tensor<?x3x5xf32>, tensor<f32>
}
