func.func @masked_sum(%x: tensor<?x40xbf16>, %y: tensor<?x40xbf16>, %keep: tensor<?x40xi8>) -> tensor<?x40xbf16> {
  %sum = arith.addf %x, %y : tensor<?x40xbf16>
  %factor = arith.uitofp %keep : tensor<?x40xi8> to tensor<?x40xbf16>
  %result = arith.mulf %sum, %factor : tensor<?x40xbf16>
  return %result : tensor<?x40xbf16>
}
