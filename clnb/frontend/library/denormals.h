// Denormal doubles on a device that flushes them. They are worked on as "raised" numbers, 2^1022
// times as large, in which the denormals are the multiples of 2^-52 below 1.

#define BITS_OF_DOUBLE_ONE as_ulong(1.0)

// Infinite from 4 up.
HELPER double raised(double x) {
  double of_denormal = copysign(as_double(as_ulong(x) | BITS_OF_DOUBLE_ONE), 1.0) - 1;
  return fabs(x) < DBL_MIN ? copysign(of_denormal, x) : x * 0x1p1022;
}

// Undoes raising, to nearest. Adding 1 leaves a denormal's digits in the mantissa.
HELPER double lowered(double x) {
  double denormal = as_double(as_ulong(x + copysign(1.0, x)) - BITS_OF_DOUBLE_ONE);
  return fabs(x) < 1 ? denormal : x * 0x1p-1022;
}

// Lowers x + excess with one rounding, where x is that sum rounded. The excess breaks a tie.
HELPER double lowered(double x, double excess) {
  double one = copysign(1.0, x);
  double lost = x - ((x + one) - one);
  bool is_past_tie = (fabs(x) < 1) & (fabs(lost) == 0x1p-53) & (excess * copysign(1.0, lost) > 0);
  return lowered(is_past_tie ? copysign(x + lost, x) : x);
}
