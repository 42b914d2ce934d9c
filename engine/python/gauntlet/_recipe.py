"""A quantizer for each layer."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from gauntlet import _checks, _native
from gauntlet._quantizer import Quantizer, as_quantizer


@dataclass
class Recipe:
    """How each layer is quantized. As the option `recipe`, it compiles with no tuning."""

    layers: Mapping[str, Quantizer] = field(default_factory=dict)
    others: Quantizer = field(default_factory=Quantizer)
    """For the layers that are not listed."""
    keep_fp32: tuple[str, ...] = ()
    """Patterns of the layers that are neither narrowed nor quantized."""

    @staticmethod
    def load(path: _checks.Path) -> Recipe:
        """Reads what `save` or `gauntlet check --save-recipe` wrote."""
        options = _native.Options()
        options.apply_recipe(_checks.path("path", path))
        return recipe_of(options)

    def save(self, path: _checks.Path) -> None:
        """Writes the text file that `--recipe` and the C++ API read."""
        options = _native.Options()
        apply_recipe(self, options)
        options.save_recipe(_checks.path("path", path))


def recipe_of(options: _native.Options) -> Recipe:
    layers = {name: Quantizer(text) for name, text in options.layers.items()}
    return Recipe(layers, Quantizer(options.quantizer), tuple(options.keep_fp32))


def apply_recipe(recipe: Recipe, options: _native.Options) -> None:
    """As with a file, `quant="auto"` is turned off, and another `quant` outranks `others`."""
    for name, quantizer in recipe.layers.items():
        layer = _checks.text("the name of a recipe's layer", name)
        options.set_layer(layer, as_quantizer(f"the recipe's layer {name!r}", quantizer).text)
    if options.quantizer == "none":
        options.set("quant", as_quantizer("the recipe's others", recipe.others).text)
    options.keep_fp32 = [*options.keep_fp32, *_checks.texts("keep_fp32", recipe.keep_fp32)]
