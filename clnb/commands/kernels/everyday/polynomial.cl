// Horner's rule, with the constant term first in `coefficients`.
kernel void polynomial(global float* y, global const float* x, global const float* coefficients,
                       int degree, int n) {
    int i = get_global_id(0);
    if (i < n) {
        float sum = 0.0f;
        for (int k = degree; k >= 0; k--)
            sum = sum * x[i] + coefficients[k];
        y[i] = sum;
    }
}
