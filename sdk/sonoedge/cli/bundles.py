"""The commands that prepare a bundle for shipping."""

import json
from collections.abc import Sequence
from pathlib import Path

import click

from sonoedge.bundle import EMBEDDED, Bundle
from sonoedge.cli.commands import trust_options
from sonoedge.errors import InputError
from sonoedge.files import write_text
from sonoedge.signing import fingerprints, make_keys

PRIVATE, PUBLIC = ".key", ".pub"

output_option = click.option("--output", "-o", type=Path, required=True, help="The .sono bundle to write.")


@click.command()
@click.option("--output", "-o", type=Path, required=True, metavar="NAME", help="Write NAME.key and NAME.pub.")
def keygen(output: Path) -> None:
    """Make a private key for signing bundles, and the public key that checks them."""
    if output.is_dir() and output.name in ("", ".."):
        raise InputError(f"{output} is a folder. Give the keys a name, as in -o lab.")
    name = output.stem if output.suffix in (PRIVATE, PUBLIC) else output.name
    private, public = output.with_name(name + PRIVATE), output.with_name(name + PUBLIC)
    make_keys(private, public)
    print(f"Wrote {private}, which must stay secret, and {public}. Its fingerprint: {fingerprints(public)[0]}")


@click.command()
@click.argument("bundle", type=Path)
@click.option("--key", type=Path, required=True, help="Your private key, from `sonoedge keygen`.")
@output_option
@trust_options
def sign(bundle: Path, key: Path, output: Path, sha256: str | None, trusted_keys: Sequence[Path] | None) -> None:
    """Sign a bundle, so that its users can tell it from an altered copy."""
    _check_suffix(output, ".sono")
    signed = Bundle.read(bundle, sha256=sha256, trusted_keys=trusted_keys).signed(key)
    signed.write(output)
    print(f"Wrote {output}, signed with the key {signed.signer()}. Its SHA-256: {signed.sha256}")


@click.command()
@click.argument("bundle", type=Path, required=False)
@click.option("--format", "kept", required=True, help="onnx, tflite or coreml.")
@output_option
@trust_options
def trim(bundle: Path | None, kept: str, output: Path, sha256: str | None, trusted_keys: Sequence[Path] | None) -> None:
    """Write a smaller bundle that has only one format. A signature still holds."""
    _check_suffix(output, ".sono")
    trimmed = Bundle.read(source := bundle or EMBEDDED, sha256=sha256, trusted_keys=trusted_keys).trimmed(kept.lower())
    if output.exists() and output.samefile(source):
        raise InputError(f"{output} is the bundle to trim, and its other formats would be lost. Name a new file.")
    trimmed.write(output)
    print(f"Wrote {output}, of {output.stat().st_size / 1e6:.1f} MB. Its SHA-256: {trimmed.sha256}")


@click.command()
@click.argument("bundle", type=Path, required=False)
@click.option("--output", "-o", type=Path, help="The .json file to write.  [default: print it]")
@click.option("--extra", "extras", multiple=True, help="Also list this extra's packages, such as app.")
@trust_options
def sbom(
    bundle: Path | None,
    output: Path | None,
    extras: Sequence[str],
    sha256: str | None,
    trusted_keys: Sequence[Path] | None,
) -> None:
    """Write a CycloneDX bill of materials: the SDK, the installed packages that it uses, and a bundle."""
    from sonoedge.cli.sbom import bill_of_materials

    contents = Bundle.read(bundle or EMBEDDED, sha256=sha256, trusted_keys=trusted_keys)
    text = json.dumps(bill_of_materials(contents, extras), indent=2)
    if output is None:
        print(text)
        return
    _check_suffix(output, ".json")
    write_text(output, f"{text}\n")
    print(f"Wrote {output}")


def _check_suffix(output: Path, suffix: str) -> None:
    """This keeps a typing slip from overwriting a key."""
    if output.suffix.lower() != suffix or output.is_dir():
        raise InputError(f"Cannot write {output}. Name a file that ends in {suffix}.")
