declare float @_Z5isnani(i32)
define spir_kernel void @test(ptr addrspace(1) %y) {
  %r = call float @_Z5isnani(i32 1)
  store float %r, ptr addrspace(1) %y
  ret void
}
