import anndata
import pytest
import typer

import zonate as zn
from zonate.cli import app, values
from zonate.errors import Message, Option
from zonate.pipeline.wording import FLAGS, with_flags


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--domains", "seven"], "--domains is 'seven'"),
        (["--domains", ","], "--domains is ','"),
        (["--domains", "0"], "--domains is 0; give a whole number"),
        (["--platform", "xenon"], "--platform is 'xenon'; choose one of"),
        (["--method", "banksy"], "--method is 'banksy'; choose one of 'consensus', 'sece'"),
        (["--bin-size", "8"], "leave --bin-size out"),
        (["--spatial-key", "xy"], "with --spatial-key."),
        (["--layer", "bin_size"], "There is no layer 'bin_size'"),
        (["--set", "gamma=1"], "naming one of 'fdr', 'n_genes'"),
        (["--set", "n_fits=many"], "n_fits is 'many'"),
        (["--gene-method", "somde", "--depth", "none"], "use --gene-method score."),
        (["--method", "sece", "--set", "min_spots=100000"], "lower --set min_spots"),
        (["--workers", "2", "--scheduler", "tcp://127.0.0.1:1"], "give only one"),
    ],
)
def test_a_refusal_names_a_remedy_in_flags(refused, slices, out, options, expected):
    assert expected in refused("run", slices[0], "--out", out, *options)
    assert not out.exists()


def test_values_that_a_method_cannot_use(refused, slices, tmp_path, out):
    adata = anndata.read_h5ad(slices[0])
    adata.X = adata.X.log1p()
    zn.io.write_h5ad(adata, tmp_path / "logged.h5ad")
    cause = refused("run", tmp_path / "logged.h5ad", "--out", out, "--method", "sece")
    assert cause.endswith("Name the counts with --layer, or use --method consensus.")


def test_notes_name_flags_and_are_shown_once(zonate, slices, tmp_path, out):
    zn.io.write_h5ad(zn.read(slices[:2]), tmp_path / "both.h5ad")
    adata = anndata.read_h5ad(tmp_path / "both.h5ad")
    del adata.uns["zonate"]
    zn.io.write_h5ad(adata, tmp_path / "both.h5ad")
    assert zonate("genes", tmp_path / "both.h5ad", "--out", out).count("Set --sample-key") == 1


def test_a_missing_input_or_model(refused, slices, tmp_path, out):
    assert "no file or folder" in refused("run", tmp_path / "[bold]a.h5ad", "--out", out)
    assert "not a Zonate model" in refused("apply", slices[0], slices[1], "--out", out)


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        (Option("bin_size", 16), "--bin-size 16"),
        (Option("use_rep", bare=True), "--use-rep"),
        (Option("n_genes", 50), "--set n_genes=50"),
        (Option("lazy", False), "--no-lazy"),
        (Option("method", "somde"), "--gene-method somde"),
    ],
)
def test_options_become_flags_and_the_users_own_text_stays(option, expected):
    assert with_flags(Message("In 'layer=use_rep': ", option)) == f"In 'layer=use_rep': {expected}"


def test_every_flag_that_a_message_may_name_exists():
    commands = typer.main.get_command(app).commands.values()
    flags = {flag for command in commands for option in command.params for flag in option.opts}
    assert set(FLAGS.values()) <= flags


@pytest.mark.parametrize(("text", "value"), [("no", False), ("OFF", False), ("Yes", True)])
def test_a_switch_is_set_in_plain_words(text, value):
    assert values.settings([f"sharpen={text}"], ["sharpen"])[0]["sharpen"] is value
