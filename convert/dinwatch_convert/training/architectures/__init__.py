"""The one list of architectures: dinwatch's own, and the papers'."""

from dinwatch.core.errors import UserError
from dinwatch_convert.training.architectures import cabin_networks, dual_branch, principal_components, shallow
from dinwatch_convert.training.architectures.architecture import Architecture
from dinwatch_convert.training.run_folder import AUDITORY

PAPERS: dict[str, Architecture] = {
    "dual-branch": dual_branch.DUAL_BRANCH,
    "pca-linear": principal_components.LINEAR,
    "pca-lasso": principal_components.LASSO,
    "pca-ridge": principal_components.RIDGE,
    "pca-network": principal_components.NETWORK,
    "shallow": shallow.SHALLOW,
    "regression": shallow.REGRESSION,
    "regression-interaction": shallow.INTERACTION,
    "spectrogram-cnn": cabin_networks.CNN,
    "lstm": cabin_networks.LSTM,
}


def paper_architecture(name: str) -> Architecture:
    if name not in PAPERS:
        raise UserError(f"no architecture is called {name!r}; choose from {', '.join([AUDITORY, *PAPERS])}")
    return PAPERS[name]
