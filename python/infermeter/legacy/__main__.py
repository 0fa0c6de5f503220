"""infermeter-legacy SCRIPT [FLAGS...] [-- OPTIONS...], where the options go to infermeter."""

import argparse
import sys

from infermeter._command import BAD_INPUT, BadInputError, InfermeterError
from infermeter.legacy import edgegpu, hw_nas_bench, imagenet, measure_io, profiler
from infermeter.legacy.native import Native

SCRIPTS = {
    "edgegpu-benchmark": edgegpu,
    "measure-io": measure_io,
    "imagenet-bench": imagenet,
    "profiler": profiler,
    "hw-nas-bench": hw_nas_bench,
}


def main() -> int:
    note = "Options after -- go to infermeter, and win over the script's own."
    parser = argparse.ArgumentParser(
        prog="infermeter-legacy",
        description="The flags and files of the scripts that infermeter replaces.",
        epilog=note,
    )
    scripts = parser.add_subparsers(dest="script", required=True, metavar="SCRIPT")
    for name, script in SCRIPTS.items():
        summary = script.__doc__
        script.declare(scripts.add_parser(name, help=summary, description=summary, epilog=note))
    words = sys.argv[1:]
    end = words.index("--") if "--" in words else len(words)
    flags = parser.parse_args(words[:end])
    try:
        return int(SCRIPTS[flags.script].execute(flags, Native(words[end + 1 :])))
    except (InfermeterError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return BAD_INPUT if isinstance(error, BadInputError) else 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
