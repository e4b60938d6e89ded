; LLVM IR as a source, with a width that no device has.
define spir_kernel void @wrap(ptr addrspace(1) %y, i32 %n) {
  %short = trunc i32 %n to i24
  %square = mul i24 %short, %short
  %wide = sext i24 %square to i32
  store i32 %wide, ptr addrspace(1) %y
  ret void
}
