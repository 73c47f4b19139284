"""python -m eran_check NETWORK PROPERTY CERTIFICATE: one VNN-LIB query, by this package alone."""

import argparse
import sys
from collections.abc import Sequence

from eran_check import certificate, proof, reader, vnnlib
from eran_check.errors import Refused, Unsupported


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m eran_check")
    for name, kind in (("network", "ONNX"), ("property", "VNN-LIB"), ("certificate", "a .cert")):
        parser.add_argument(name, help=f"{kind} file")
    files = parser.parse_args(arguments)
    try:
        network, cases = reader.read(files.network), vnnlib.read(files.property)
        proved = proof.check(network, cases, certificate.read(files.certificate))
    except Unsupported as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except Refused as refusal:
        print(f"refused: {refusal}")
        return 1
    print("proved" if proved else "refuted: the counterexample is confirmed")
    return 0 if proved else 1


if __name__ == "__main__":
    sys.exit(main())
