"""Private seeds. They are stored in the user's data directory, never in a holdout's directory, settings or a run."""

import hashlib
import os
import secrets
from pathlib import Path

from pydantic import Field

from thrice.common import InputError, StrictModel, YamlFile


class PrivateSeed(StrictModel):
    """The seed of one stage's variants, and the salt of its commitment."""

    seed: str = Field(pattern=r"^[0-9a-f]{64}$", repr=False)
    salt: str = Field(pattern=r"^[0-9a-f]{32}$", repr=False)

    @classmethod
    def generate_random(cls) -> PrivateSeed:
        """Return a random seed. Users cannot choose one, because the public task hashes would confirm a guess."""
        return cls(seed=secrets.token_hex(32), salt=secrets.token_hex(16))

    @property
    def commitment(self) -> str:
        """The SHA-256 of `salt:seed`."""
        return hashlib.sha256(f"{self.salt}:{self.seed}".encode()).hexdigest()

    def save(self) -> None:
        """Write the seed to a new file in the seed directory, readable only by the current user."""
        get_seed_directory().mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(_get_seed_path(self.commitment), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with os.fdopen(descriptor, "w") as file:
            file.write(self.model_dump_json() + "\n")
            file.flush()
            os.fsync(descriptor)


def get_data_directory() -> Path:
    """Return Thrice's directory under `XDG_DATA_HOME`."""
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share", "thrice")


def get_seed_directory() -> Path:
    """Return the directory that stores private seeds, which may not exist yet."""
    return get_data_directory() / "seeds"


def read_private_seed(commitment: str) -> PrivateSeed | None:
    """Return the stored seed for `commitment`, or None if this machine has none.

    Raises:
        InputError: The seed file is invalid or does not match `commitment`.
    """
    path = _get_seed_path(commitment)
    if not path.exists():
        return None
    private_seed = YamlFile.read(path).parse(PrivateSeed)
    if private_seed.commitment != commitment:
        raise InputError(f"{path}: the seed does not match its commitment; restore the file from a backup")
    return private_seed


def _get_seed_path(commitment: str) -> Path:
    return get_seed_directory() / f"{commitment}.json"
