import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from keras_dbn.columns import read_columns
from keras_dbn.encoding.keys import keys_for
from keras_dbn.errors import InputError
from keras_dbn.pipeline.encoders import choose_encoder, named_columns
from keras_dbn.unit_types import Mixed
from keras_dbn_settings import Settings

NAN = np.nan
NOISE = np.random.default_rng(0).normal(size=60)
PLANTS = pd.DataFrame(
    {
        "colour": ["red", "green", "blue"] * 20,
        "Größe": NOISE,
        "wild": [True, False] * 30,
        "petals": [4, 4, 5] * 20,
        "site": "north",
        "year": 2020,
        "tag": [f"p{row}" for row in range(60)],
        "remark": NAN,
    }
)


def fitted(table, rows=None, **options):
    settings = Settings(split="random", **options)
    values, columns, _ = read_columns(table, named_columns(table, settings))
    rows = np.arange(len(table)) if rows is None else np.sort(rows)
    return choose_encoder(values, columns, rows, settings, rows, None)


def inputs(encoder, table):
    return encoder.inputs(encoder.read(table))


def encoded(encoder, table):
    return encoder.encode(inputs(encoder, table)).numpy()


def novelty(encoder, table):
    return encoder.novelty(inputs(encoder, table)).numpy()


def kinds_of(encoder):
    return {name: column.kind for name, column in encoder.columns.items()}


def test_each_kind_of_column_gets_its_units():
    encoder = fitted(PLANTS)
    assert isinstance(encoder.unit_type(), Mixed)
    assert encoder.is_binary and not encoder.has_gaps
    assert list(encoder.input_specs) == ["colour", "grosse", "wild", "petals", "site", "year"]
    visible = encoded(encoder, PLANTS)
    assert_allclose(visible[:, 0], (NOISE - NOISE.mean()) / NOISE.std(), atol=1e-6)
    assert_array_equal(visible[:3, 1:], [[0, 1, 0, 0, 1], [0, 0, 0, 1, 0], [1, 1, 1, 0, 0]])
    notes = " ".join(encoder.notes)
    assert all(repr(name) in notes for name in PLANTS)


def test_decoding_gives_the_users_own_table():
    table = PLANTS.assign(sown=pd.date_range("2020-02-27", periods=60, freq="9D", unit="s"))
    table.loc[0, ["colour", "Größe", "sown"]] = NAN
    encoder = fitted(table)
    frame = encoder.to_frame(encoder.decode(encoded(encoder, table)))
    expected = table.drop(columns=["tag", "remark"]).astype({"wild": str})
    pd.testing.assert_frame_equal(frame, expected, check_dtype=False, atol=1e-6)
    assert encoder.schema()["columns"]["colour"]["categories"] == ["blue", "green", "red"]


def test_what_the_model_cannot_see_is_novel_but_a_gap_is_not():
    encoder = fitted(PLANTS)
    rows = pd.concat([PLANTS[:1]] * 8, ignore_index=True).astype(object)
    rows.loc[1] = None
    rows.loc[2, "colour"] = "mauve"
    rows.loc[3, "site"] = "south"
    rows.loc[4, "year"] = 2021
    rows.loc[5, "petals"] = 4.5
    rows.loc[6:, "Größe"] = [100, 10_000]
    scores = novelty(encoder, rows)
    assert_array_equal(scores[:6], [0, 0, 1, 1, 1, 1])
    assert 1 < scores[6] < scores[7]
    visible = encoded(encoder, rows)
    assert np.isnan(visible[1]).all()
    assert_array_equal(np.isnan(visible[2]), [False] * 3 + [True] * 3)


@pytest.mark.parametrize("wild", [1e3, -1e9, 1e300])
def test_one_wild_cell_spoils_neither_the_scale_nor_its_row(wild):
    table = pd.DataFrame({"x": [*NOISE, wild]})
    visible = encoded(fitted(table), table)[:, 0]
    assert_allclose(visible[:-1], (NOISE - NOISE.mean()) / NOISE.std(), atol=1e-6)
    assert visible[-1] == pytest.approx(8 * np.sign(wild))


def test_clipped_values_are_rounded_to_float32_only_at_the_end():
    encoder = fitted(pd.DataFrame({"x": [-1.0, 1.0] * 5}), visible_units="gaussian")
    far = np.linspace(6.1, 12, 100)
    expected = np.float32(6 + 2 * np.tanh((far - 6) / 2))
    assert_array_equal(encoded(encoder, pd.DataFrame({"x": far}))[:, 0], expected)


def test_mild_extrapolation_stays_linear():
    encoder = fitted(pd.DataFrame({"x": np.linspace(0, 10, 50)}))
    steps = np.diff(encoded(encoder, pd.DataFrame({"x": np.arange(-10, 21, 5)}))[:, 0])
    assert_allclose(steps, steps[0], rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "values", "is_kept"),
    [
        ("PassengerId", np.arange(60) ** 2, False),
        ("id", np.arange(60) * 1e6, False),
        ("sample no.", np.arange(60) + 1e6, False),
        ("Unnamed: 0", np.arange(60), False),
        ("name", [f"person {row}" for row in range(60)], False),
        ("Zeile", np.arange(60) + 1, False),
        ("X", np.arange(60)[::-1], False),
        ("#", np.argsort(NOISE), False),
        ("ticket", np.arange(60) + 1001, False),
        ("Jahr", np.arange(60) + 1961, True),
        ("Dosis", np.arange(60) / 2, True),
        ("Nummer", np.arange(60) * 10, False),
        ("sale_no", np.arange(60), False),
        ("UNITPRICE", np.arange(60) * 3, True),
        ("price", np.arange(60) + 1, True),
        ("Unit cost", np.argsort(NOISE), True),
        ("pipe_ID", np.round(20 + NOISE, 2), True),
        ("visits", 100 + np.argsort(NOISE), True),
        ("days since sowing", np.arange(60), True),
        ("dose", np.arange(60), True),
        ("humid", np.sort(NOISE), True),
        ("body mass index", NOISE, True),
        ("store_id", [7, 8, 9] * 20, True),
    ],
)
def test_ids_are_left_out_and_measurements_are_not(name, values, is_kept):
    table = pd.DataFrame({name: values, "x": NOISE})
    rows = np.random.default_rng(0).permutation(60)[:42]
    assert (name in fitted(table, rows).columns) == is_kept


def test_a_row_number_may_have_gaps_and_uneven_steps():
    uneven = np.random.default_rng(0).integers(1, 10, 60).cumsum()
    table = pd.DataFrame({"x": NOISE, "n": uneven, "m": np.where(uneven % 7, np.arange(60), NAN)})
    assert list(fitted(table).columns) == ["x"]


def test_a_few_counts_that_differ_by_chance_are_kept():
    table = pd.DataFrame({"x": NOISE[:10], "eggs": [3, 7, 1, 12, 4, 9, 2, 8, 14, 5]})
    assert "eggs" in fitted(table).columns


def test_a_run_of_numbers_is_kept_if_it_is_asked_for_or_is_all_there_is():
    table = pd.DataFrame({"n": np.arange(60), "id": np.arange(60) ** 2, "x": NOISE})
    assert "Row numbers, left out: 'n'. `numeric_columns` keeps one." in fitted(table).notes
    kept = fitted(table, numeric_columns=["n", "id"])
    assert kinds_of(kept) == dict.fromkeys(table, "number")
    assert kinds_of(fitted(table[["n", "id"]])) == {"n": "number"}


def test_columns_that_share_words_keep_their_own_categories():
    table = pd.DataFrame({"a": ["x", "y", "z"] * 2, "b": ["y", "z"] * 3, "c": ["w", "x", "y"] * 2})
    encoder = fitted(table)
    new = pd.DataFrame({"a": ["y", "w"], "b": ["y", "x"], "c": ["y", ""]})
    assert_array_equal(encoded(encoder, new), [[0, 0, 1, 0, 0, 0, 1], [NAN] * 7])
    assert_array_equal(novelty(encoder, new), [0, 2])


def test_more_text_columns_add_no_ops_but_their_inputs():
    def op_count(columns):
        encoder = fitted(pd.DataFrame(dict.fromkeys(columns, PLANTS["colour"])))
        traced = tf.function(encoder.encode, autograph=False)
        return len(traced.get_concrete_function(encoder.input_specs).graph.get_operations())

    assert op_count("abcdefgh") == op_count("ab") + 6


def test_rare_categories_share_a_unit_and_are_not_novel():
    table = pd.DataFrame({"kind": ["a", "b"] * 5 + ["x", "y"]})
    encoder = fitted(table)
    assert_array_equal(encoded(encoder, table)[-3:], [[0, 1, 0], [0, 0, 1], [0, 0, 1]])
    assert not novelty(encoder, table).any()
    assert encoder.to_frame([[2.0]])["kind"].tolist() == ["(other)"]


def test_a_category_is_the_same_however_it_is_typed():
    table = pd.DataFrame({"size": [3, 10, 20] * 2, "wild": [True, False] * 3})
    encoder = fitted(table, categorical_columns=["size"])
    new = pd.DataFrame({"size": [3, 3.0, "3", " 3.0"], "wild": [True, "True", "TRUE", "true"]})
    assert_array_equal(encoded(encoder, new), [[1, 0, 0, 1]] * 4)


@pytest.mark.parametrize(
    ("known", "new"),
    [
        (["01234", "05678"], [1234, 5678]),
        (["red", "dark blue"], ["Red", "DARK  BLUE\u00a0"]),
        ([True, False], [1, 0]),
        (["yes", "no"], [True, False]),
        (["Orl\u00e9ans", "N\u00eemes"], ["Orle\u0301ans", "NI\u0302MES"]),
        (["1.5", "2.25"], ["1,5", "2.250"]),
    ],
)
def test_a_spelling_that_can_mean_only_one_category_is_that_category(known, new):
    table = pd.DataFrame({"kind": known * 5})
    encoder = fitted(table, categorical_columns=["kind"])
    expected = encoded(encoder, table[:2])
    assert_array_equal(encoded(encoder, pd.DataFrame({"kind": new})), expected)
    assert_array_equal(encoder.encode({"kind": list(map(str, new))}), expected)


def test_a_spelling_that_could_mean_two_is_a_gap():
    encoder = fitted(pd.DataFrame({"unit": ["mm", "Mm"] * 5}))
    assert_array_equal(
        encoded(encoder, pd.DataFrame({"unit": ["mm", "Mm", "MM"]})), [[1], [0], [NAN]]
    )


def test_a_ticked_box_is_a_choice_between_two():
    table = pd.DataFrame({"agreed": ["x", None] * 5})
    encoder = fitted(table)
    assert_array_equal(encoded(encoder, table[:2]), [[1], [0]])
    assert not encoder.has_gaps


@pytest.mark.parametrize("options", [{}, {"categorical_columns": ["contact"]}])
def test_no_rare_category_is_stored_as_text(options):
    contacts = ["shop", "phone"] * 100 + ["ann@mail"] * 3 + ["bo@mail", "cy@mail"]
    encoder = fitted(pd.DataFrame({"contact": contacts}), **options)
    graph = tf.function(encoder.encode, autograph=False).get_concrete_function(encoder.input_specs)
    assert "@mail" not in f"{encoder.schema()}{graph.graph.as_graph_def()}"
    assert not novelty(encoder, pd.DataFrame({"contact": ["bo@mail", "Ann@mail"]})).any()


def test_pandas_own_dtypes_are_understood():
    table = pd.DataFrame(
        {
            0: pd.array([1, None, 3, 4], "Int64"),
            1: pd.array([True, None, False, True], "boolean"),
            2: pd.Categorical([5, 7, 5, 7]),
            3: pd.Series([1.5, None, 2, "?"], dtype=object),
            4: ["2020-01-01", "2020-01-02", None, "2020-01-04"],
            5: pd.to_timedelta([1, 2, 3, None], "D"),
            ("a", "b"): pd.date_range("2020-01-01", periods=4, tz="Asia/Tokyo"),
        }
    )
    encoder = fitted(table)
    kinds = ["number", "text", "text", "number", "date", "number", "date"]
    assert list(kinds_of(encoder).values()) == kinds
    assert np.isnan(encoded(encoder, table)).sum() == 6
    assert inputs(encoder, table)["a_b"][0] == "2020-01-01T00:00:00"


def test_dates_become_a_trend_and_their_place_in_each_cycle():
    dates = pd.Series(pd.date_range("1899-12-25", "2101-01-01", periods=97)).dt.round("s")
    encoder = fitted(pd.DataFrame({"when": dates}))
    features = encoder.calendars["when"].features(inputs(encoder, dates.to_frame("when"))["when"])
    assert_array_equal(features[:, 0], (dates - pd.Timestamp(0)).dt.total_seconds())
    assert_array_equal(np.argmax(features[:, 3:10], axis=1), (dates.dt.day_of_week - 3) % 7)
    spellings = ["2020-03-01", "2020-03-01 00:00", "2020-03-01T00:00:00.5Z", "2020-03-01T00:00+02"]
    visible = encoded(encoder, pd.DataFrame({"when": spellings}))
    assert_array_equal(visible, visible[[0] * 4])
    with pytest.raises(InputError, match="'when': 'soon' is not a date"):
        encoder.read(pd.DataFrame({"when": ["soon"]}))


def test_columns_are_matched_by_name_and_unused_ones_are_not_needed():
    encoder = fitted(PLANTS, ignore_columns=["wild"])
    shuffled = PLANTS.drop(columns=["wild", "tag"]).iloc[:, ::-1].assign(extra=1)
    assert_array_equal(encoded(encoder, shuffled), encoded(encoder, PLANTS))
    assert_array_equal(encoded(encoder, PLANTS.to_numpy()), encoded(encoder, PLANTS))
    assert encoded(encoder, PLANTS[:0]).shape == (0, encoder.width)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (PLANTS.drop(columns="Größe"), "lacks these columns: 'Größe'"),
        (PLANTS.assign(petals="many"), "'petals': 'many' is not a number"),
        (PLANTS.assign(petals=np.inf), "'petals': 'inf' is infinite"),
        (np.zeros((2, 3)), r"shape \(2, 3\)"),
    ],
)
def test_wrong_inputs_are_refused(table, message):
    with pytest.raises(InputError, match=message):
        inputs(fitted(PLANTS), table)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (PLANTS, {"ignore_columns": ["color"]}, "`ignore_columns` is 'color'"),
        (PLANTS, {"numeric_columns": ["colour"]}, "'colour': 'red' is not a number"),
        (PLANTS, {"numeric_columns": ["year"], "categorical_columns": ["year"]}, "both name"),
        (PLANTS[["site", "tag"]], {}, "No column.*'site'.*'tag'"),
        (PLANTS[["wild", "wild"]], {}, "used twice: 'wild'"),
        (pd.DataFrame(np.eye(2, 5001)), {}, "limit is 5,000"),
        (pd.DataFrame({"zip": [f"z{code}" for code in range(10_001)] * 12}), {}, "limit is 10,000"),
    ],
)
def test_what_cannot_be_fitted_is_refused(table, options, message):
    with pytest.raises(InputError, match=message):
        fitted(table, **options)


def test_keys_follow_the_stated_rule():
    names = ["fixed acidity", "Größe", "class", "pH", "ph", "ph_2", "2nd", "年", "", "self"]
    assert keys_for(names) == [
        *("fixed_acidity", "grosse", "column_class", "ph", "ph_2", "ph_2_2", "column_2nd"),
        *("column", "column_2", "column_self"),
    ]


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    values=st.lists(st.integers(-3, 3) | st.integers(-(10**6), 10**6) | st.just(NAN), min_size=6)
    | st.permutations(range(12)),
    name=st.sampled_from(["depth", "price"]),
    change=st.sampled_from([(1e6, 0), (1, 1e6), (1e-6, 0)]),
    visible_units=st.sampled_from([None, "bernoulli", "gaussian"]),
)
def test_a_columns_unit_and_origin_change_nothing(values, name, change, visible_units):
    table = pd.DataFrame({name: np.array(values) / 8, "other": np.arange(len(values)) % 3})
    changed = table.assign(**{name: table[name] * change[0] + change[1]})
    first, second = (fitted(each, visible_units=visible_units) for each in (table, changed))
    assert first.notes == second.notes
    assert_allclose(encoded(first, table), encoded(second, changed), atol=1e-5)
