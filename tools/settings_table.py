"""Print the table of settings for docs/reference.md."""

from marine_seg_ros.settings import SETTING_SPECS, Settings


def format_settings_table() -> str:
    rows = ["| Name | Default | Allowed | Live | Meaning |", "|---|---|---|---|---|"]
    for name, spec in SETTING_SPECS.items():
        default = getattr(Settings, name)
        cells = (
            f"`{name}`",
            "unset" if default in (None, "", ()) else f"`{str(default).lower()}`",
            spec.describe_allowed_values(),
            "yes" if spec.live else "no",
            spec.help,
        )
        rows.append(f"| {' | '.join(cells)} |")
    return "\n".join(rows)


if __name__ == "__main__":
    print(format_settings_table())
