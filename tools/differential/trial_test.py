"""The comparison sees a planted fault and shrinks it, and does not take rounding for one."""

import itertools
import unittest

import numpy as np
from graph import Array, Unusable, Value, session_of
from trial import Engine, Trial, failure_of, multiplies_zero_by_non_finite, random_trial, shrunk
from writer import Writer, fixed


def confusing(op: str, other: str) -> Engine:
    """ONNX Runtime, with one operator in place of another."""

    def run(trial: Trial) -> list[list[Array]]:
        model = trial.model()
        for node in model.graph.node:
            node.op_type = other if node.op_type == op else node.op_type
        session = session_of(model)
        return [
            session.run(None, {value.name: value.arrays[i] for value in trial.inputs()})
            for i in trial.data_sets
        ]

    return run


def input_of(w: Writer, elements: list[float]) -> Value:
    return w.for_each_data_set([fixed(len(elements))], lambda _: np.array(elements, "f4"))


def accepts(w: Writer, output: Value, result: list[float] | list[list[float]]) -> bool:
    trial = Trial(w.graph.nodes, [output], [0], [])
    return failure_of(trial, lambda _: [[np.array(result, "f4")]]) is None


class TrialTest(unittest.TestCase):
    def test_a_fault_shrinks_to_its_node(self) -> None:
        engine = confusing("Sub", "Add")
        trials = map(random_trial, itertools.count())
        large = (t for t in trials if len(t.nodes) > 8 and t.outputs[0].dtype == np.float32)
        failing = next(t for t in itertools.islice(large, 100) if failure_of(t, engine))
        small = shrunk(failing, engine)
        self.assertEqual([node.proto.op_type for node in small.nodes], ["Sub"])
        self.assertEqual((len(small.data_sets), small.settings), (1, []))

    def test_the_allowance_is_what_rounding_can_do(self) -> None:
        w = Writer(0)
        x = input_of(w, [1.5, np.inf])
        y = w.op("Mul", x, x)
        for result, is_wrong in [
            ([2.25 * (1 + 1e-6), np.inf], False),
            ([2.25 * (1 + 1e-3), np.inf], True),
            ([np.nan, np.inf], True),
            ([2.25, np.nan], True),
        ]:
            self.assertEqual(accepts(w, y, result), not is_wrong, result)

    def test_a_divisor_that_cancels_may_give_anything(self) -> None:
        w = Writer(0)
        x = input_of(w, [1 + 2.0**-23, 3])
        y = w.op("Reciprocal", w.op("Sub", x, w.constant(1, "f4")))
        self.assertTrue(accepts(w, y, [-np.inf, 0.5]))
        self.assertFalse(accepts(w, y, [2.0**23, 0.501]))

    def test_a_computed_zero_may_have_either_sign_and_a_given_one_may_not(self) -> None:
        w = Writer(0)
        x = input_of(w, [0] * 200)
        computed = w.op("Reciprocal", w.op("Neg", w.op("Neg", x)))
        self.assertTrue(accepts(w, computed, [-np.inf] * 200))
        self.assertFalse(accepts(w, w.op("Reciprocal", x), [-np.inf] * 200))

    def test_any_of_the_scores_that_tie_after_rounding_may_win(self) -> None:
        w = Writer(0)
        tied = [1.5e9 + 128 * i for i in range(50)]
        scores = w.for_each_data_set(
            [fixed(2), fixed(50)], lambda _: np.array([tied, [0] * 50], "f4")
        )
        y = w.op("Softmax", scores)
        even = [0.02] * 50
        self.assertTrue(accepts(w, y, [even, even]))
        self.assertFalse(accepts(w, y, [even, [0.021] * 50]))

    def test_a_sum_of_infinities_whose_signs_are_free_is_not_used(self) -> None:
        w = Writer(0)
        x = input_of(w, [0.0, -0.0] * 10)
        w.op("ReduceSum", w.op("Reciprocal", x))
        with self.assertRaisesRegex(Unusable, "sign of a zero"):
            w.op("ReduceSum", w.op("Reciprocal", w.op("Neg", x)))

    def test_a_weight_of_zeros_stays_dense_only_beside_an_infinity(self) -> None:
        for element, weight, expected in [(np.inf, 0, True), (2, 0, False), (np.inf, 2, False)]:
            w = Writer(0)
            w.op("MatMul", input_of(w, [element]), w.constant([[weight]], "f4"))
            self.assertEqual(multiplies_zero_by_non_finite(w.graph.nodes[-1]), expected)

    def test_a_smaller_graph_gets_allowances_of_its_own(self) -> None:
        w = Writer(0)
        small = w.op("Sub", input_of(w, [1.001]), w.constant(1, "f4"))
        # Rounding moves `small` much, but it moves both sides of this difference alike.
        y = w.op("Sub", small, w.op("Abs", small))
        trial = Trial(w.graph.nodes, [y], [0], [])
        without_abs = next(
            t for t in trial.smaller() if [node.proto.op_type for node in t.nodes] == ["Sub"] * 2
        )
        self.assertIsNone(failure_of(without_abs, lambda _: [[np.array([1e-6], "f4")]]))


if __name__ == "__main__":
    np.seterr(all="ignore")
    unittest.main()
