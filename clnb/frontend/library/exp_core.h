// The exponential function, for the topics that build on it.

// Beyond this, exp has overflowed or underflowed.
#define EXP_LIMIT PICK(110.0f, 760.0)

// For |r| up to log(2) / 2.
HELPER real exp_near_zero(real r) { return MAD(r, MAD(r, exp_polynomial(r), 1), 1); }

// Two factors, because 2^n itself may be out of range.
HELPER real times_power_of_two(real x, int n) {
#if IS_DOUBLE
  if (MENDS_DENORMALS && n < -1000) return lowered(x * POWER_OF_TWO(n + 1022));
#endif
  return x * POWER_OF_TWO(n >> 1) * POWER_OF_TWO(n - (n >> 1));
}

// Returns r, with x = n log(2) + r.
HELPER real reduce_by_ln2(real x, int* n) {
  real multiple = nearest_multiple(x, LOG2_E_HI, n);
  return MAD(multiple, -SHORT_LN2_LO, MAD(multiple, -SHORT_LN2_HI, x));
}

// Returns exp(x) 2^extra, which may be finite where exp(x) is not.
HELPER real scaled_exp(real x, int extra) {
  int n;
  real r = reduce_by_ln2(limit_magnitude(x, EXP_LIMIT), &n);
  return times_power_of_two(exp_near_zero(r), n + extra);
}

HELPER real scaled_exp_of_wide(real2 x, int extra) {
  int n;
  real r = reduce_by_ln2(limit_magnitude(x.hi, EXP_LIMIT), &n);
  r += fabs(x.hi) > EXP_LIMIT ? 0 : x.lo;
  return times_power_of_two(exp_near_zero(r), n + extra);
}

HELPER real exp_of_wide(real2 x) { return scaled_exp_of_wide(x, 0); }
