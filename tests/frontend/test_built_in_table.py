"""A built-in that IR declares with any types at all is lowered soundly, or refused as the user's."""

import random

import pytest

import clnb
from clnb.frontend.builtins import table
from clnb.frontend.importer.call import Call
from clnb.frontend.importer.module import ModuleReader
from clnb.frontend.library_cache import find_in_library
from clnb.frontend.llvm.llvm_text import Tokens
from clnb.interface.options import Options
from clnb.ir.builder import Builder
from clnb.ir.ops import Op, Stage
from clnb.ir.types import VOID
from clnb.ir.values import Constant, Function, Parameter
from clnb.ir.verifier import find_fault

NAMES = """get_global_id get_work_dim get_sub_group_size __spirv_BuiltInWorkgroupId barrier mem_fence
__spirv_ControlBarrier atomic_work_item_fence to_local get_fence atomic_inc atomic_cmpxchg atom_max
atomic_fetch_and atomic_fetch_min atomic_load atomic_store atomic_exchange atomic_init
atomic_compare_exchange_strong atomic_flag_clear sub_group_any sub_group_shuffle sub_group_elect
sub_group_reduce_min sub_group_broadcast_first sub_group_non_uniform_all_equal sub_group_ballot
get_sub_group_eq_mask sub_group_inverse_ballot sub_group_ballot_find_lsb work_group_all
work_group_reduce_max work_group_broadcast convert_int convert_half_rtz convert_uchar4_sat
read_imageh write_imageh get_image_dim __translate_sampler_initializer printf isless isinf isnormal
signbit any select bitselect shuffle2 vload4 vstore2 vloada_half3 vstore_half async_work_group_copy
async_work_group_strided_copy wait_group_events prefetch sincos remquo dot sin mad24 nothing
dot_acc_sat dot_4x8packed_us_int sub_group_rotate sub_group_clustered_reduce_logical_or
work_group_reduce_xor vload_bfloat16 intel_convert_bfloat16_as_ushort async_work_group_copy_2D2D
sincosf frexpf lroundf memset memmove __spirv_ocl_u_upsample __spirv_ocl_vstore_halfn_r"""
TYPES = ["i32", "i32", "i64", "float", "ptr", "ptr", "i1", "i8", "half", "double"]
TYPES += ["<4 x i32>", "<4 x float>", "<2 x i8>", "<2 x ptr>", "{ i32, float }"]


@pytest.mark.parametrize("name", NAMES.split())
def test_any_declaration(name):
    rng, reader = (
        random.Random(name),
        ModuleReader("", "", Options(), find_in_library, table.lower_call),
    )
    for _ in range(1500):
        spellings = [rng.choice([*TYPES, "void"]), *rng.choices(TYPES, k=rng.randint(0, 4))]
        result, *types = (Tokens(reader.module, each).type() for each in spellings)
        make = rng.choice([Parameter, lambda type: Constant(type, 0)])
        args = [list(map(make, each.scalars)) for each in types]
        build = Builder(Function("caller"))
        try:
            table.lower_call(Call(reader, build, name, result, args, types))
        except clnb.CompileError:
            continue
        build.append(Op.RETURN, VOID)
        assert find_fault(build.function, Stage.IMPORTED) is None, spellings


def test_a_bug_of_ours_is_not_shown_as_the_users_mistake(monkeypatch):
    found = table._find("isnan")
    broken = found[0]._replace(lower=lambda *_: {}["missing"])
    monkeypatch.setattr(table, "_find", lambda name: (broken, found[1]))
    with pytest.raises(KeyError):
        clnb.compile(
            "kernel void k(global float* y, float x) { *y = isnan(x); } // with a broken table"
        )
