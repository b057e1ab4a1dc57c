"""The templates of pages."""

import jinja2


def template(package: str, name: str) -> jinja2.Template:
    """One of a package's templates, which may build on the report's."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(each) for each in (package, __package__)]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["si"] = with_prefix
    return environment.get_template(name)


def with_prefix(value: float, unit: str = "") -> str:
    """To three digits, such as "1.64 ms" or "20k"."""
    rounded = float(f"{value:.3g}")
    prefixes = zip(("G", "M", "k", "", "m", "µ", "n", "p"), range(9, -13, -3), strict=True)
    fitting = ((p, power) for p, power in prefixes if rounded >= float(f"1e{power}"))
    prefix, power = next(fitting, ("", 0)) if unit or rounded >= 1 else ("", 0)
    return f"{rounded / 10**power:g}{' ' * bool(unit)}{prefix}{unit}"
