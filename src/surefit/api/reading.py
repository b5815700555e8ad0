from surefit.options.reading import Reading
from surefit.tables.loading import load_table


def read(path, **options):
    return load_table(path, Reading(**options)).frame
