"""An OCI image layout in one tar file. The same files give the same bytes."""

import gzip
import hashlib
import io
import json
import tarfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

Json = dict[str, Any]

# A node that has not imported it must not ask a public registry for it.
REPOSITORY = "localhost/admission-ready"
PROGRAM = PurePosixPath("/usr/local/bin/admission_ready")
# As a number, so that the kubelet can tell that it is not root.
USER = "65532:65532"
MEDIA = "application/vnd.oci.image"


def tar(files: Mapping[str, bytes], program: str = "") -> bytes:
    """With their folders, and with no time or owner of this machine."""
    folders = {str(folder) for name in files for folder in PurePosixPath(name).parents} - {"."}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for name in sorted({*folders, *files}):
            member, content = tarfile.TarInfo(name), files.get(name, b"")
            member.type = tarfile.DIRTYPE if name in folders else tarfile.REGTYPE
            member.mode = 0o755 if name in folders or name == program else 0o644
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def compressed(content: bytes) -> bytes:
    return gzip.compress(content, mtime=0)


def build(binaries: Mapping[str, Path], files: Mapping[str, Path], package: Json) -> bytes:
    """`binaries` are by architecture, `files` by their place in it, and `package` is Cargo's."""
    layout = _Layout()
    about = {
        "org.opencontainers.image.title": package["name"],
        "org.opencontainers.image.description": package["description"],
        "org.opencontainers.image.version": package["version"],
        "org.opencontainers.image.licenses": package["license"],
    }
    program = str(PROGRAM.relative_to("/"))
    manifests = []
    for architecture, binary in binaries.items():
        contents = {name: it.read_bytes() for name, it in {**files, program: binary}.items()}
        layer, platform = tar(contents, program), {"os": "linux", "architecture": architecture}
        config = {
            "User": USER,
            "Env": [f"PATH={PROGRAM.parent}"],
            "Entrypoint": [str(PROGRAM)],
            "Labels": about,
        }
        rootfs = {"type": "layers", "diff_ids": [_digest(layer)]}
        described = _json(platform | {"config": config, "rootfs": rootfs})
        manifest = _document(
            "manifest",
            config=layout.add("config.v1+json", described),
            layers=[layout.add("layer.v1.tar+gzip", compressed(layer))],
        )
        manifests.append(layout.add("manifest.v1+json", manifest) | {"platform": platform})
    # Tools take each entry of index.json for an image, so the platforms are one level down.
    image = layout.add("index.v1+json", _document("index", manifests=manifests, annotations=about))
    names = {
        "io.containerd.image.name": f"{REPOSITORY}:{package['version']}",
        "org.opencontainers.image.ref.name": package["version"],
    }
    index = _document("index", manifests=[image | {"annotations": names}])
    return tar(layout.files | {"index.json": index})


class _Layout:
    def __init__(self) -> None:
        self.files = {"oci-layout": _json({"imageLayoutVersion": "1.0.0"})}

    def add(self, kind: str, blob: bytes) -> Json:
        """Gives its descriptor."""
        digest = _digest(blob)
        self.files[f"blobs/{digest.replace(':', '/')}"] = blob
        return {"mediaType": f"{MEDIA}.{kind}", "digest": digest, "size": len(blob)}


def _document(kind: str, **fields: object) -> bytes:
    return _json({"schemaVersion": 2, "mediaType": f"{MEDIA}.{kind}.v1+json", **fields})


def _json(value: Json) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def _digest(blob: bytes) -> str:
    return f"sha256:{hashlib.sha256(blob).hexdigest()}"
