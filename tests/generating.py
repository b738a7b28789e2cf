"""What holds for the generator of any framework's programs."""

from contextlib import suppress

from ulpine._tracing.generate import Strand, rows_in


def unusable_templates(generator):
    def is_usable(row):
        for seed in range(200):
            with suppress(Exception):
                return generator(seed).extended(
                    Strand("float32" if "f" in row.kinds else "int32"), row
                )
        return False

    rows = rows_in(generator.TABLE)
    assert len(rows) > 50
    return [row.text for row in rows if not is_usable(row)]


def follows_from_the_seed(generator):
    first, other, again = (generator(seed).program(2, 4) for seed in (1, 2, 1))
    return first == again != other
