"""A network of one hidden layer whose inputs, units and weights are all found by a genetic algorithm."""

import msgspec
import numpy as np

from dinwatch.core.units import Floats

_MOST_UNITS = 4
_POPULATION, _GENERATIONS = 100, 250
_LARGEST_WEIGHT = 2.0  # on standardised values
# Beside n log(mean squared error), as in Akaike's criterion: for each input and unit, and each squared weight
_PART_COST, _WEIGHT_COST = 3.0, 1.0


class EvolvedNetwork(msgspec.Struct, tag="evolved"):
    inputs: list[str]
    hidden_weights: list[list[float]]  # (unit, input)
    hidden_biases: list[float]
    output_weights: list[float]
    output_bias: float

    def predict(self, inputs: Floats) -> Floats:
        """The columns are those of `self.inputs`."""
        weights = np.reshape(self.hidden_weights, (len(self.hidden_biases), len(self.inputs)))
        return np.asarray(
            np.tanh(inputs @ weights.T + self.hidden_biases) @ self.output_weights + self.output_bias
        )


def fit_evolved(
    names: list[str], inputs: Floats, scores: Floats, _groups: np.ndarray, seed: int
) -> EvolvedNetwork:
    from pymoo.algorithms.soo.nonconvex.ga import GA
    from pymoo.core.problem import Problem
    from pymoo.optimize import minimize

    mean, spread = inputs.mean(axis=0), inputs.std(axis=0) + 1e-12
    scaled, goals = (inputs - mean) / spread, (scores - scores.mean()) / (scores.std() + 1e-12)
    sizes = [len(names), _MOST_UNITS, _MOST_UNITS * len(names), _MOST_UNITS, _MOST_UNITS]

    def decoded(genomes: Floats) -> list[np.ndarray]:
        """Each with a first axis over the genomes. A gene above 0 switches an input or a unit on."""
        input_genes, unit_genes, hidden, biases, output = np.split(genomes, np.cumsum(sizes[:-1]), axis=1)
        has_input, has_unit = input_genes > 0, unit_genes > 0
        hidden = hidden.reshape(len(genomes), _MOST_UNITS, -1) * has_input[:, None] * has_unit[..., None]
        return [has_input, has_unit, hidden, biases * has_unit, output * has_unit]

    def residuals(genomes: Floats) -> Floats:
        *_, hidden, biases, output = decoded(genomes)
        return np.asarray(goals - (output[:, None] @ np.tanh(hidden @ scaled.T + biases[..., None]))[:, 0])

    class Fitness(Problem):  # type: ignore[misc]
        def _evaluate(self, genomes: Floats, out: dict[str, Floats], *_: object, **__: object) -> None:
            has_input, has_unit, *weights = (part.reshape(len(genomes), -1) for part in decoded(genomes))
            parts = has_input.sum(axis=1) + has_unit.sum(axis=1)
            misfit = len(goals) * np.log(residuals(genomes).var(axis=1) + 1e-12)
            out["F"] = misfit + _PART_COST * parts + _WEIGHT_COST * np.sum(np.hstack(weights) ** 2, axis=1)

    problem = Fitness(n_var=sum(sizes), xl=-_LARGEST_WEIGHT, xu=_LARGEST_WEIGHT)
    algorithm = GA(_POPULATION, eliminate_duplicates=False)
    best = np.atleast_2d(minimize(problem, algorithm, ("n_gen", _GENERATIONS), seed=seed).X)[:1]
    has_input, has_unit, hidden, biases, output = (part[0] for part in decoded(best))
    hidden = hidden[has_unit] / spread
    return EvolvedNetwork(
        np.array(names)[has_input].tolist(),
        hidden[:, has_input].tolist(),
        (biases[has_unit] - hidden @ mean).tolist(),
        (output[has_unit] * scores.std()).tolist(),
        float(scores.mean() + scores.std() * residuals(best).mean()),
    )
