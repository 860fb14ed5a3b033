from etude.runs.claim import Claim
from tests.analysis.made_runs import REWARD, invoke, json_lines, make_run


def test_each_run_is_a_line_with_the_settings_that_differ(tmp_path):
    make_run(tmp_path / "a", [1, 12.5])
    make_run(tmp_path / "deep" / "b", [None], status="interrupted", learning_rate=0.01)
    result = invoke("runs", tmp_path)
    assert [line.split() for line in result.stdout.splitlines()[1:]] == [
        ["a", "finished", "2,000", "12.5", "learning_rate=0.001"],
        ["deep/b", "interrupted", "1,000", "-", "learning_rate=0.01"],
    ]
    assert REWARD in result.stderr


def test_a_live_run_is_told_from_a_killed_one(tmp_path):
    for name in ("dead", "live"):
        make_run(tmp_path / "sweep" / name, [1], status="running")
    with Claim(tmp_path, "sweep/live"):
        entries = json_lines(invoke("runs", tmp_path / "sweep", "--json"))
    assert {entry["id"]: entry["status"] for entry in entries} == {"dead": "killed", "live": "running"}


def test_two_settings_of_three_seeds_are_two_rows(tmp_path):
    for rate, base in [(0.1, 0), (0.2, 100)]:
        for seed in (1, 2, 3):
            make_run(tmp_path / f"{rate}-{seed}", [base + 10 * seed], seed=seed, learning_rate=rate)
    make_run(tmp_path / "no value", [None], seed=4, learning_rate=0.1)
    entries = json_lines(invoke("runs", tmp_path, "--group", "--json"))
    assert [(entry["n"], entry["mean"], entry["settings"]) for entry in entries] == [
        (3, 120, {"hyperparameters.learning_rate": 0.2}),
        (3, 20, {"hyperparameters.learning_rate": 0.1}),
    ]
    assert "-4.841 to 44.84" in invoke("runs", tmp_path, "--group").stdout


def test_names_stay_text(tmp_path):
    make_run(tmp_path / "[bold]:smile:\x1b[31m", [1], learning_rate="[/red]\x07")
    make_run(tmp_path / "b", [1])
    output = invoke("runs", tmp_path).stdout
    assert r"[bold]:smile:\x1b[31m" in output
    assert r"learning_rate=[/red]\x07" in output


def test_an_empty_folder_is_an_empty_answer(tmp_path):
    result = invoke("runs", tmp_path)
    assert (result.exit_code, result.stdout) == (0, "")
    assert "no runs" in result.stderr


def test_a_curriculum_that_only_some_have_is_one_word_except_in_json(tmp_path):
    def lessons(last):
        return {"curriculum": [{"name": "calm", "value": 0}, {"name": "gale", "value": last}]}

    def shown(*flags):
        return [line.split()[4:] for line in invoke("runs", tmp_path, *flags).stdout.splitlines()[1:]]

    for name, wind in [("a", lessons(9)), ("b", 4)]:
        make_run(tmp_path / name, [1], environment_parameters={"wind": wind})
    assert shown() == shown("--group") == [["wind=curriculum"], ["wind=4"]]
    spelt_out = json_lines(invoke("runs", tmp_path, "--json"))[0]["settings"]
    assert spelt_out["environment_parameters.wind.curriculum.1.value"] == 9
    make_run(tmp_path / "c", [1], environment_parameters={"wind": lessons(7)})
    assert shown() == [
        ["wind=curriculum", "wind.1.value=9"],
        ["wind=4"],
        ["wind=curriculum", "wind.1.value=7"],
    ]
