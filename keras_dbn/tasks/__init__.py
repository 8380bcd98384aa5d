"""One class for each job. A task's name is looked up here, and compared nowhere else."""

from keras_dbn.tasks.autoencode import Autoencode
from keras_dbn.tasks.binned_rbm import BinnedRBM
from keras_dbn.tasks.classify import Classify
from keras_dbn.tasks.recommending import Recommend
from keras_dbn.tasks.regress import Regress
from keras_dbn.tasks.series_task import Forecast
from keras_dbn.tasks.task import Fitted, Sample, Sizes, StackTask, Task
from keras_dbn.tasks.unsupervised import Unsupervised
from keras_dbn.tasks.with_targets import Supervised

STACK_TASKS: dict[str, StackTask] = {
    task.name: task for task in (Classify(), Regress(), Autoencode(), Unsupervised())
}
TASKS: dict[str, Task] = {**STACK_TASKS, Recommend.name: Recommend(), Forecast.name: Forecast()}

__all__ = [
    "STACK_TASKS",
    "TASKS",
    "Autoencode",
    "BinnedRBM",
    "Classify",
    "Fitted",
    "Forecast",
    "Recommend",
    "Regress",
    "Sample",
    "Sizes",
    "StackTask",
    "Supervised",
    "Task",
    "Unsupervised",
]
