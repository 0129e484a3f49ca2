"""The work of `ttl-run`: read the inputs, run a file or a folder, and write what was asked for."""

from __future__ import annotations

import argparse
import json
import os
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from xdsl.dialects.builtin import ModuleOp

from ttl_compiler.diagnostics import InputError, remark, whole_file
from ttl_compiler.driver import npz
from ttl_compiler.driver.compare import compare
from ttl_compiler.driver.compile import Compiled, compile_in_place
from ttl_compiler.driver.files import read_module, write_file
from ttl_compiler.driver.folder import SOURCE_FILE, compiled_files, has_fast_math
from ttl_compiler.driver.overwrites import find_clash
from ttl_compiler.driver.run import Inputs, Result, interpret, run_compiled, run_folder
from ttl_compiler.host.recording import Profiling
from ttl_compiler.ir.names import parameter_names
from ttl_compiler.ir.threads import thread_functions
from ttl_compiler.target import Device, Options, load_target

if TYPE_CHECKING:
    from ttl_compiler.driver.launcher import Launcher


@dataclass(frozen=True)
class Job:
    args: argparse.Namespace
    wrong_call: Callable[[str], NoReturn]

    def run(self, options: Options | None, read: Callable[[Options | None], tuple[ModuleOp, str]]) -> None:
        """`options` are for compiling a file, unless it is to be interpreted. `read` reads that file."""
        args = self.args
        self._refuse_overwrites()
        with npz.open_arrays(args.inputs) if args.inputs else nullcontext() as given:
            inputs = Inputs(given, whole_file(args.inputs or args.file), args.length, copy=False)
            result = (
                self._run_folder(inputs)
                if Path(args.file).is_dir()
                else self._run_file(inputs, options, *read(options))
            )
        if args.output:
            # A file of nothing but tensors that are updated in place may take its own next state.
            lost = sorted((given or {}).keys() - result.outputs.keys())
            if lost and (clash := find_clash({"-o": args.output}, {args.inputs: "the inputs"})):
                self.wrong_call(f"{clash}, and lose {', '.join(lost)}")
            npz.write_arrays(args.output, result.outputs)
        self._report(result)

    def run_script(self, options: Options | None, run: Callable[[Launcher], int]) -> int:
        """Each call of an operation prints its profile. Files get the last one, and the stats' sum."""
        from ttl_compiler.driver.launcher import Launcher

        self._refuse_overwrites()
        totals: Counter[str] = Counter()
        # The script may change the working folder.
        for flag in ("stats", "trace", "timeline"):
            setattr(self.args, flag, getattr(self.args, flag) and os.path.abspath(getattr(self.args, flag)))

        def report(result: Result) -> None:
            totals.update({**result.stats, "launches": 1})
            self._report(replace(result, stats=totals, outputs={}))

        with self._device() as device:
            status = run(Launcher(options, self.args.check, self._profiling(), device, report))
        if not totals and not status:
            remark(
                whole_file(self.args.file),
                "the script called no operation: to run one on noise, give --tensor",
            )
        return status

    def _refuse_overwrites(self) -> None:
        args, folder = self.args, Path(self.args.file)
        kernel = {args.file: "the kernel"}
        kernel |= {str(folder / name): f"the folder's {name}" for name in compiled_files(folder)}
        reports = {"--stats": args.stats, "--trace": args.trace, "--timeline": args.timeline}
        inputs = {args.inputs: "the inputs"} if args.inputs else {}
        if clash := find_clash({"-o": args.output} | reports, kernel) or find_clash(reports, inputs):
            self.wrong_call(clash)

    def _run_file(self, inputs: Inputs, options: Options | None, module: ModuleOp, text: str) -> Result:
        if options is None:
            result = interpret(module, inputs)
            if self.args.check:
                print("ran in the interpreter, which is the reference: give --target to check compiled code")
            return result
        with self._device() as device:
            options = replace(options, chip=options.chip or (device and device.chip_for(module)))
            compiled = self._compile(module, text, options, inputs.named(parameter_names(module)))
            result = run_compiled(compiled, inputs, self._profiling(), device)
        if self.args.check:
            print(*compare(module, result, options.target, fast_math=options.fast_math), sep="\n")
        return result

    def _compile(self, module: ModuleOp, text: str, options: Options, inputs: Inputs) -> Compiled:
        """For the sizes of the inputs, if no folder could serve all."""
        if thread_functions(module):
            return compile_in_place(module.clone() if self.args.check else module, text, options)
        from ttl_compiler.analysis.sizes import OpenSizeError
        from ttl_compiler.driver.shapes import fix_sizes, needs_sizes

        if not inputs.given:
            return compile_in_place(module, text, options)
        if not needs_sizes(module):
            with suppress(OpenSizeError):
                return compile_in_place(module, text, options)
        fix_sizes(module := module.clone(), inputs.shapes)
        return compile_in_place(module, text, options)

    def _run_folder(self, inputs: Inputs) -> Result:
        folder, target, module = Path(self.args.file), self.args.target, None
        if self.args.check or target == "interp":
            if not (folder / SOURCE_FILE).is_file():
                text = f"the folder has no {SOURCE_FILE}, so there is nothing to interpret"
                raise InputError.at(whole_file(folder), text)
            module, _ = read_module(str(folder / SOURCE_FILE))
            if target == "interp":
                return interpret(module, inputs)
        with self._device() as device:
            result = run_folder(folder, inputs, self._profiling(), device)
        if module is not None:
            print(*compare(module, result, target, fast_math=has_fast_math(folder)), sep="\n")
        return result

    def _device(self) -> AbstractContextManager[Device | None]:
        return load_target(self.args.target).open_device() if self.args.device else nullcontext()

    def _profiling(self) -> Profiling | None:
        args = self.args
        is_wanted = args.profile or args.trace or args.timeline
        return Profiling(args.profile_level or 1, args.clock == "wall", args.lossy) if is_wanted else None

    def _report(self, result: Result) -> None:
        args = self.args
        if args.stats:
            write_file(args.stats, (json.dumps(result.stats, indent=1) + "\n").encode())
        if profile := result.profile:
            if args.trace:
                write_file(args.trace, profile.trace().encode())
            if args.timeline:
                write_file(args.timeline, profile.timeline().encode())
            if args.profile:
                print(profile.report(), end="")
        elif not (args.output or args.stats or args.check):
            for key, array in result.outputs.items():
                first = " ".join(f"{value:.4g}" for value in array.flat[:4])
                print(f"{key}: {'x'.join(map(str, array.shape))}: {first}{' ...' if array.size > 4 else ''}")
