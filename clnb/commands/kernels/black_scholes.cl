float normal_cdf(float x) {
    return 0.5f + 0.5f * erf(x * M_SQRT1_2_F);
}

kernel void black_scholes(global float* call, global const float* price,
                          global const float* years, float rate, float volatility) {
    size_t i = get_global_id(0);
    float spread = volatility * sqrt(years[i]);
    float d = (log(price[i]) + rate * years[i]) / spread + 0.5f * spread;
    call[i] = price[i] * normal_cdf(d) - exp(-rate * years[i]) * normal_cdf(d - spread);
}
