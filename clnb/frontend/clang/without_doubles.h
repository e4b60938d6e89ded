// Follows the prelude where double is a type only so that its use can be reported by kernel.
#undef cl_khr_fp64
#undef __opencl_c_fp64
