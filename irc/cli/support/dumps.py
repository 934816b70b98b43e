"""The flags for watching the passes, which are mlir-opt's, and for watching the kernels."""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from irc.cli.support.terminal import coloured_ir
from irc.ir import Error, PassManager
from irc.ir.printer import PrintOptions


def add_dump_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("watching the passes (dumps go to standard error)")
    for when in ("before", "after"):
        group.add_argument(
            f"--mlir-print-ir-{when}",
            action="append",
            default=[],
            metavar="PASS,...",
            help=f"dump the IR {when} these passes",
        )
    for flag, effect in {
        "print-ir-before-all": "dump the IR before every pass",
        "print-ir-after-all": "dump the IR after every pass",
        "print-ir-after-change": "dump after a pass only if it changed something",
        "print-ir-after-failure": "dump after a pass that fails",
        "print-op-generic": "print the generic form, which any MLIR tool reads",
        "print-debuginfo": "print each op's location",
        "timing": "report how long each pass took",
    }.items():
        group.add_argument(f"--mlir-{flag}", action="store_true", help=effect)
    group.add_argument(
        "--mlir-elide-elementsattrs-if-larger",
        type=int,
        metavar="N",
        help="leave out the elements of larger constants",
    )


@contextmanager
def pass_manager(arguments: argparse.Namespace, verify_each: bool = False) -> Iterator[PassManager]:
    """The manager that the flags describe. Its timings are reported at the end."""
    manager = PassManager(
        print_before=_pass_names(arguments.mlir_print_ir_before),
        print_after=_pass_names(arguments.mlir_print_ir_after),
        print_before_all=arguments.mlir_print_ir_before_all,
        print_after_all=arguments.mlir_print_ir_after_all,
        print_after_change=arguments.mlir_print_ir_after_change,
        print_after_failure=arguments.mlir_print_ir_after_failure,
        print_options=PrintOptions(
            generic=arguments.mlir_print_op_generic,
            debuginfo=arguments.mlir_print_debuginfo,
            elide_larger_than=arguments.mlir_elide_elementsattrs_if_larger,
        ),
        verify_each=verify_each,
        is_timed=arguments.mlir_timing,
        show=lambda text: print(coloured_ir(text, sys.stderr), file=sys.stderr),
    )
    yield manager
    if arguments.mlir_timing:
        print(_timing_report(manager), file=sys.stderr)


def add_profile_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--profile", action="store_true", help="report each kernel's time, rate and source lines"
    )


@contextmanager
def profile_report(arguments: argparse.Namespace) -> Iterator[None]:
    """With `--profile`, times what is compiled and run inside, and reports that at the end."""
    if not arguments.profile:
        yield
        return
    if arguments.backend == "interpreter":
        raise Error("--profile times compiled kernels, and the interpreter has none")
    from irc.runtime.profile import profiling

    with profiling() as profile:
        yield
    print(profile, file=sys.stderr)


def _pass_names(lists: list[str]) -> list[str]:
    if not lists:
        return []
    from irc.cli.support.pass_flags import pass_class

    return [pass_class(name).name for names in lists for name in names.split(",")]


def _timing_report(manager: PassManager) -> str:
    seconds: dict[str, float] = {}
    for name, elapsed in manager.timings:
        seconds[name] = seconds.get(name, 0) + elapsed
    runs, total = Counter(name for name, _ in manager.timings), sum(seconds.values())
    rule = f"==={'-' * 73}==="
    lines = [rule, "... Execution time report ...".center(79).rstrip(), rule]
    lines += [
        f"  Total Execution Time: {total:.4f} seconds",
        "",
        "  ----Wall Time----  ----Name----",
    ]
    for name, elapsed in [*seconds.items(), ("Total", total)]:
        repeats = f" ({runs[name]} runs)" if runs[name] > 1 else ""
        lines.append(f"  {elapsed:8.4f} ({elapsed / (total or 1):6.1%})  {name}{repeats}")
    return "\n".join(lines)
