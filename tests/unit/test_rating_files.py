"""The layouts of a table of scores, its raters and its direction. All numbers are made up."""

import random

import openpyxl
import pytest

from paratune.corpus.tables.sheets import Sheet
from paratune.errors import InputError
from paratune.evaluation.ratings.direction import higher_is_better
from paratune.evaluation.ratings.segment_files import human_scores
from paratune.evaluation.ratings.segment_scores import SegmentScores
from support import write

OUTPUTS = {"Fast.de": ["Ein Hund bellt.", "Er ist müde."], "slow.de": ["Es bellt.", "Er schläft."]}
RIGHT = {"Fast.de": [7, 5], "slow.de": [4, 6]}


def matched(*rows, name="table.csv", outputs=OUTPUTS):
    return SegmentScores(write(name, *rows)).as_ratings(outputs, {})


def mqm(*rows, outputs=OUTPUTS):
    header = "system|seg_id|rater|target|category|severity"
    tabbed = (row.replace("|", "\t") for row in (header, *rows))
    return matched(*tabbed, name="mqm.tsv", outputs=outputs)


@pytest.mark.parametrize(
    "rows",
    [
        ["Line;Source;FAST;slow", "2;He is tired.;5;6", "1;A dog barks.;7,0;4"],
        ["system,Seg ID,score", "FAST,1,７．０", "fast,2,5", "Slow,1,4", "slow,2,6"],
        ["engine,line,COMET-22", "fast,1,7", "fast,2,5", "slow,1,4", "slow,2,6"],
        ["fast\t7", "Fast\t5", "slow\t4", "slow\t6"],
        [
            "Predicting: done",
            *(
                f"out/{name}\tSegment {n}\tscore: {own[n]:.4f}"
                for n in range(2)
                for name, own in RIGHT.items()
            ),
            "out/Fast.de\tscore: 6.0000",
        ],
        [
            "user,system,line,kind,score,doc",
            *("u,fast,1,TGT,7,d", "u,fast,2,tgt,5,d", "u,slow,1,TGT,4,d", "u,slow,2,TGT,6,d"),
            *("u,fast,1,BAD,0,d", "u,slow,1,REF,9,d", "u,slow,2,TGT,1,d#dup"),
            "u,ende-tutorial1,1000001,TGT,0,ende-tutorial1",
        ],
    ],
    ids=["wide", "two cases", "named after a metric", "blocks", "comet-score", "control rows"],
)
def test_every_layout_gives_the_same_scores(rows):
    assert matched(*rows).values == RIGHT


def test_spellings_that_may_be_two_systems_are_refused():
    with pytest.raises(InputError, match="both 'fast' and 'FAST'"):
        matched("system,line,score", "fast,1,7", "FAST,1,2")
    with pytest.raises(InputError, match="cannot tell 'a' from 'A'"):
        matched("system,line,score", "a,1,7", "A,2,2", outputs=dict.fromkeys("aA", "xy"))


def test_a_misspelt_system_is_refused_and_one_without_an_output_is_counted(caplog):
    outputs, rows = {"online-b": "xyz"}, ("system,line,score", "online-b,1,7", "online-b,2,5")
    with pytest.raises(InputError, match=r"1 segment.* 'onlien-b', .* misspelling of 'online-b'"):
        matched(*rows, "onlien-b,3,1", outputs=outputs)
    caplog.set_level("INFO", "paratune")
    found = matched(*rows, "online-a,1,1", "other,3,1", outputs=outputs)
    assert found.values == {"online-b": [7, 5, None]} and "online-a (1), other (1)" in caplog.text


def test_a_bad_cell_of_a_wide_table_is_named():
    with pytest.raises(InputError, match="row 3: 'good' under 'slow'"):
        matched("line,fast,slow", "1,7,4", "2,5,good")


def test_ratings_keep_their_raters_and_picks_borrow_them():
    rows = "fast,1,8,R1", "fast,1,6,r2", "fast,2,5,r1", "slow,2,6,"
    picks = {"picks": [OUTPUTS["Fast.de"][0], OUTPUTS["slow.de"][1]]}
    found = matched("system,line,score,annotator", *rows, outputs=OUTPUTS | picks)
    assert found.values["picks"] == [7, 6]
    assert found.raters == {
        "Fast.de": [{"r1": 8, "r2": 6}, {"r1": 5}],
        "slow.de": [{}, {}],
        "picks": [{"r1": 8, "r2": 6}, {}],
    }


def test_all_sheets_count_unless_they_score_the_same_segments():
    def saved(second):
        book = openpyxl.Workbook()
        for rows in ([("fast", 1, 7), ("fast", 2, 5)], second):
            sheet = book.create_sheet()
            for row in [("system", "line", "score"), *rows]:
                sheet.append(row)
        book.save("a.xlsx")
        return SegmentScores("a.xlsx").for_systems(OUTPUTS)

    assert saved([("slow", 1, 4), ("slow", 2, 6)]) == RIGHT
    with pytest.raises(InputError, match="scores this segment of fast too"):
        saved([("fast", 1, 0.8)])


@pytest.mark.parametrize(
    ("error", "weight"),
    [
        ("Source issue|Major", 0),
        ("Source error|Minor", 0),
        ("Accuracy/Creative Reinterpretation|Major", 0),
        ("Punctuation|minor", 0.1),
        ("Fluency/Punctuation|Major", 5),
        ("Non-translation!|Major", 25),
        ("Accuracy/Omission|Critical", 5),
        ("Accuracy/Source language fragment|Minor", 1),
    ],
)
def test_marots_weights(error, weight):
    assert mqm(f"fast|1|r|Ein Hund bellt.|{error}").values["Fast.de"][0] == -weight


def test_a_rater_who_types_into_a_target_costs_no_rating():
    rows = (
        "fast|1|r1|Ein Hund bellt laut.|Style|Minor",
        "fast|1|r2|Ein <v>Hund</v> bellt.|Style|Major",
        "fast|2|r1|Er ist <v>sehr</v> müde.|Accuracy/Omission|Major",
    )
    found = mqm(*rows)
    assert found.values["Fast.de"] == [-3, -5] and found.raters["Fast.de"][0] == {
        "r1": -1,
        "r2": -5,
    }


def test_a_sole_raters_edit_costs_no_rating_but_another_output_gets_none():
    texts = [f"Der Zug {n} fährt heute ab." for n in range(6)]

    def scores(*rated):
        rows = (f"a|{n}|r|{text}|Style|Minor" for n, text in enumerate(rated, 50))
        return mqm(*rows, outputs={"a": texts}).values["a"]

    assert scores(*texts[:5], "Der Zug 5 fährt <v>heute</v> nicht ab.") == [-1] * 6
    assert scores(*texts[:5], "Etwas ganz anderes.") == [-1] * 5 + [None]
    revised = (text.replace("heute", "morgen") for text in texts[4:])
    assert scores(*texts[:4], *revised) == [-1] * 4 + [None] * 2


def test_a_text_without_the_marked_words_is_not_charged_for_them():
    rows = (
        "fast|1|r|Er ist <v>sehr</v> müde.|Addition|Major",
        "slow|1|r|Er ist müde.|No-error|No-error",
    )
    outputs = {"fast": ["Er ist sehr müde."], "slow": ["Er ist müde."], "picks": ["Er ist müde."]}
    assert mqm(*rows, outputs=outputs).values == {"fast": [-5], "slow": [0], "picks": [0]}


GENERATOR = random.Random(1)
ERRORS = [min(GENERATOR.expovariate(0.3), 25) - 0.1 for _ in range(200)]
NEGATED, QUALITY = [-value for value in ERRORS], [100 - 4 * value for value in ERRORS]


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("MetricX-23-QE", ERRORS, False),
        ("MetricX-23-QE", NEGATED, True),
        ("metricx24", QUALITY, None),
        ("seg_ter", QUALITY, False),
        ("sentBLEU", ERRORS, True),
        ("GEMBA-MQM", NEGATED, True),
        ("MQM", QUALITY, None),
        ("errors", [1, 2], None),
        ("after", QUALITY, True),
        ("mine", NEGATED, True),
        ("mine", ERRORS, None),
        ("votes", [0, 0, 1] * 20, True),
    ],
)
def test_a_direction_follows_from_name_and_values_or_is_asked_for(name, values, expected):
    if expected is None:
        with pytest.raises(InputError, match="--lower-is-better or --higher-is-better"):
            higher_is_better([name], values)
    else:
        assert higher_is_better([name], values) is expected
    assert [higher_is_better([name], values, said) for said in (True, False)] == [True, False]


def test_a_header_or_file_may_name_the_metric():
    for name, column in (("metricx.csv", "score"), ("a.csv", "TER")):
        table = SegmentScores(write(name, f"system,line,{column}", "fast,1,7"))
        assert not table.higher_is_better("qe")


def test_scores_of_whole_systems_match_names_in_the_same_way():
    systems = ["out/Fast.de", "slow.de.txt", "newstest2019.third.12.en-de"]
    rows = "FAST;3", "slow;2,5", "third.12;1"
    found = human_scores(Sheet(write("a.csv", *rows)), systems)
    assert found == dict(zip(systems, (3, 2.5, 1), strict=True))
    with pytest.raises(InputError, match="may count errors"):
        human_scores(Sheet(write("a.csv", "system;mqm", *rows)), systems)
