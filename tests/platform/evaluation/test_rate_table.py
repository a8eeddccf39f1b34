import pytest

from rollyard.platform.core.errors import RollyardError
from rollyard.platform.evaluation.rate_table import read_rate_table

HEADER = "policy,task,reference,estimate\n"


@pytest.fixture
def read(tmp_path):
    def run(text, percent=False, encoding="utf-8"):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return [tuple(dict(each).values()) for each in read_rate_table(tmp_path / "t.csv", percent)]

    return run


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "a,cup,0.905,0.5\nb,cup,0,1",
        "\ufeffPolicy;Task;Reference;Estimate\r\n;;;\r\na;cup;0,905;0,5\r\n\r\nb;Cup;0;1\r\n",
        "sep=;\npolicy;task;reference;estimate\na;cup;90,5\u00a0%;50%\nb;cup;0;100 %\n",
        "Results, May\n\n\tESTIMATE \ttask\tpolicy\treference\tnote\n\t.5\tcup\ta\t9.05E-01\tok\n"
        "\t1\tcup\tb\t0",
        'policy,task,reference (%),estimate [%],,\ra,cup,"90,5",50,,\r b , cup, 0, 100,,\r',
        HEADER + "a,cup,0.905,0.5\n" + HEADER + "b,cup,0,1\n",
    ],
)
def test_a_table_as_a_spreadsheet_saves_it(read, text):
    assert read(text) == [("a", "cup", 0.905, 0.5), ("b", "cup", 0, 1)]


def test_bare_percentages_need_the_flag(read):
    assert read(HEADER + "a,t,85,1", percent=True) == [("a", "t", 0.85, 0.01)]
    with pytest.raises(RollyardError, match=r"line 2: reference '85' could be .* --percent"):
        read(HEADER + "a,t,85,1")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "a,t,50%,0.1\nb,t,0.5,0.2", "line 3: reference '0.5' could be"),
        (HEADER + "a,t,0,9,0,8", "line 2 has more cells"),
        (HEADER + "a,t,0.9,", "line 2 has no estimate"),
        (HEADER + "a,t,nan,0.1", "'nan' is not a rate"),
        (HEADER + "a,t,-0.1,0.1", "is not a rate"),
        (HEADER + "a,t,120%,1%", "above 100%"),
        (HEADER + "a,t,0.1,0.1\nA,t,0.2,0.2", "lines 2 and 3 are both a on t"),
        ("policy,task,real,sim\na,t,1,1", "no row names the columns"),
        ("policy,task,reference,estimate,Estimate\na,t,1,1,0", "two columns are named estimate"),
    ],
)
def test_what_is_ambiguous_is_named(read, text, message):
    with pytest.raises(RollyardError, match=message):
        read(text)


def test_another_encoding_gets_the_remedy(read):
    with pytest.raises(RollyardError, match="Save it as CSV UTF-8"):
        read(HEADER + "grün,t,1,1", encoding="cp1252")
