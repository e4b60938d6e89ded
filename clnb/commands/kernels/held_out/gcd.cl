// Euclid's algorithm on pairs of numbers.
__kernel void gcd(__global unsigned int *result, __global const unsigned int *first,
                  __global const unsigned int *second, const unsigned int count)
{
    unsigned int id = get_global_id(0);
    if (id >= count) return;

    unsigned int a = first[id];
    unsigned int b = second[id];
    while (b != 0) {
        unsigned int rest = a % b;
        a = b;
        b = rest;
    }
    result[id] = a;
}
