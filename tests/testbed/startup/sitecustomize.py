"""Spares ansible-playbook work that no test is about. Python runs this as it starts."""

import gc
import sys
from pathlib import Path
from typing import Any


def _keep_compiled_templates() -> None:
    """Before 2.19, Ansible compiles a template anew at each use. Later ones are left alone."""
    from jinja2 import Environment, FileSystemBytecodeCache, nodes

    folder = Path(sys.prefix, "compiled-templates")
    cache = FileSystemBytecodeCache(str(folder))
    compile_anew = Environment.compile

    def compile_once(self: Environment, source: Any, *more: Any, **named: Any) -> Any:  # noqa: ANN401
        if more or named or type(self).__module__ != "ansible.template":
            return compile_anew(self, source, *more, **named)
        settings = [value for value in vars(self).values() if isinstance(value, str | bool)]
        bucket = cache.get_bucket(self, f"{type(self)}{settings}{source}", None, source)
        if bucket.code is None:
            bucket.code = compile_anew(self, source)
            # A filter of constants, such as `9 | random`, has its result compiled in.
            calls = self.parse(source).find_all((nodes.Filter, nodes.Test))
            if all(call.find(nodes.Name) for call in calls):
                folder.mkdir(exist_ok=True)
                cache.set_bucket(bucket)
        return bucket.code

    Environment.compile = compile_once  # type: ignore[method-assign]


if sys.argv[0].endswith("/ansible-playbook"):
    # Each collection in a fork copies the pages that it visits.
    gc.set_threshold(200_000)
    _keep_compiled_templates()
