"""Random kernels, and edits that change their interface but not the sum that they compute."""

import copy
from dataclasses import dataclass, field

import numpy as np

SCALARS = {"char": "i1", "short": "i2", "int": "i4", "uint": "u4", "float": "f4", "long": "i8"}
FLAGS = (
    *("-pod-ubo", "-cluster-pod-kernel-args=0", "-distinct-kernel-descriptor-sets"),
    *("-module-constants-in-storage-buffer", "-cl-kernel-arg-info", "-cl-std=CL2.0"),
    *("-global-offset", "-constant-args-ubo -max-ubo-size=1024"),
)
SIZE, GROUP = 16, 8


@dataclass
class Member:
    name: str
    type: str
    weight: int  # in the sum; 0 if it is not read


@dataclass
class Argument:
    name: str
    space: str  # "" goes by value
    members: list  # one is a scalar, and more are a struct
    is_zero: bool = False  # the host gives zeros, so that reading it makes no difference

    def value(self, rng):
        fields = [(each.name, SCALARS[each.type]) for each in self.members]
        data = np.zeros(1024 if self.space else 1, np.dtype(fields, align=True))
        for name, _ in fields:
            data[name] = 0 if self.is_zero else rng.integers(-9, 10, len(data))
        return GROUP * data.itemsize if self.space == "local" else data.view("u1")


@dataclass
class Design:
    arguments: list
    flags: set = field(default_factory=set)
    group: int = 0
    table: list = field(default_factory=lambda: [3, 1, 4, 1])
    is_table_reversed: bool = False
    asks: str = "0"
    neighbour: str = ""

    @property
    def options(self):
        return " ".join(sorted(self.flags))

    @property
    def source(self):
        types, parameters, stores, terms = [], [], [], [self.asks]
        for each in self.arguments:
            type, is_struct = each.members[0].type, len(each.members) > 1
            if is_struct:
                type = f"T{each.name}"
                members = "".join(f"{m.type} {m.name}; " for m in each.members)
                types.append(f"typedef struct {{ {members}}} {type};")
            parameters.append(f"{each.space} {type}{'*' if each.space else ''} {each.name}")
            for member in filter(lambda member: member.weight, each.members):
                path = f".{member.name}" if is_struct else ""
                if each.space == "local":
                    stores.append(f"{each.name}[l]{path} = {0 if each.is_zero else 'l'};")
                index = {"": "", "local": "[(l + 1) % get_local_size(0)]"}.get(each.space, "[i]")
                terms.append(f"{member.weight} * (float){each.name}{index}{path}")
        table = self.table[::-1] if self.is_table_reversed else self.table
        terms.append("table[3 - i % 4]" if self.is_table_reversed else "table[i % 4]")
        size = f"__attribute__((reqd_work_group_size({self.group}, 1, 1)))" if self.group else ""
        return f"""{" ".join(types)}
            constant int table[] = {{{", ".join(map(str, table))}}};
            {self.neighbour}
            {size} kernel void k({", ".join([*parameters, "global float* out"])}) {{
                uint i = get_global_id(0), l = get_local_id(0);
                {" ".join(stores)} barrier(CLK_LOCAL_MEM_FENCE);
                out[i] = {" + ".join(terms)};
            }}"""


def pick(rng, choices):
    choices = list(choices)
    return choices[rng.integers(len(choices))]


def _member(rng, is_read=True):
    weight = int(rng.integers(1, 1000)) if is_read else 0
    return Member(f"m{rng.integers(10**9)}", pick(rng, SCALARS), weight)


def _argument(rng, is_read=True):
    members = [_member(rng, is_read) for _ in range(pick(rng, (1, 1, 2, 3)))]
    space = pick(rng, ("global", "global", "constant", "local", "", ""))
    return Argument(f"a{rng.integers(10**9)}", space, members)


def random_design(rng):
    arguments = [_argument(rng, rng.random() < 0.85) for _ in range(rng.integers(2, 5))]
    flags = {each for each in FLAGS if rng.random() < 0.2}
    asks = pick(rng, ("0", "get_work_dim()", "get_num_groups(0)"))
    return Design(arguments, flags, pick(rng, (0, 0, GROUP)), asks=asks)


def _swap(rng, items):
    a, b = rng.integers(len(items), size=2)
    items[a], items[b] = items[b], items[a]


def edited(old, rng):
    """The new design, and the edit's name. It may zero an argument of the old design."""
    new = copy.deepcopy(old)
    index = rng.integers(len(new.arguments))
    argument = new.arguments[index]
    edit = pick(rng, EDITS)
    match edit:
        case "rename":
            argument.name += "_new"
        case "rename a field":
            pick(rng, argument.members).name += "_new"
        case "swap arguments":
            _swap(rng, new.arguments)
        case "swap fields":
            _swap(rng, max((each.members for each in new.arguments), key=len))
        case "retype":
            pick(rng, argument.members).type = pick(rng, SCALARS)
        case "add a field":
            argument.members.insert(rng.integers(4), _member(rng, False))
        case "add an argument":
            new.arguments.insert(rng.integers(5), _argument(rng, False))
        case "remove an argument":
            old.arguments[index].is_zero = True
            del new.arguments[index]
        case "cease to read":
            old.arguments[index].is_zero = True
            for member in argument.members:
                member.weight = 0
        case "move to another space":
            argument.space = {"global": "constant", "constant": "global"}.get(argument.space, "")
            old.arguments[index].is_zero = argument.is_zero = not argument.space
        case "flag":
            new.flags ^= {pick(rng, FLAGS)}
        case "group size":
            new.group = pick(rng, (0, GROUP, GROUP // 2))
        case "table":
            new.is_table_reversed = True
        case "add a kernel":
            read = pick(rng, ("c[0]", "*b + *c", "get_global_size(0) + *a"))
            new.neighbour = (
                f"kernel void n(global int* a, local int* b, global int* c) {{ *c += {read}; }}"
            )
    return new, edit


EDITS = (
    *("rename", "rename a field", "swap arguments", "swap fields", "retype", "add a field"),
    *("add an argument", "remove an argument", "cease to read", "move to another space"),
    *("flag", "group size", "table", "add a kernel"),
)
