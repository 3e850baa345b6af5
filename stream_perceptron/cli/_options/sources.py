"""The SOURCE argument."""

import click

from .declaring import Decorator


class _Location(click.types.StringParamType):
    envvar_list_splitter = "\n"  # by default a variable is split at spaces, which a path may have


source_argument: Decorator = click.argument(
    "sources", nargs=-1, type=_Location(), metavar="[SOURCE]...", envvar="STREAM_PERCEPTRON_SOURCE"
)


def one_or_many(sources: tuple[str, ...]) -> str | list[str]:
    if len(sources) > 1:
        return list(sources)
    return sources[0] if sources else "-"
