from .io.read_graph import read_graph as read_graph
from .io.saved_model import load as load
from .io.saved_model import save as save
from .loader.context_loader import PlanetoidContextLoader as PlanetoidContextLoader
from .nn.belief_propagation import BeliefPropagation as BeliefPropagation
from .nn.context_loss import context_loss as context_loss
from .nn.deep_walk import DeepWalk as DeepWalk
from .nn.graph_glove import GraphGloVe as GraphGloVe
from .nn.iterative_classifier import IterativeClassifier as IterativeClassifier
from .nn.nearest import nearest_neighbors as nearest_neighbors
from .nn.node2vec import Node2Vec as Node2Vec
from .nn.planetoid_g import PlanetoidG as PlanetoidG
from .nn.planetoid_i import PlanetoidI as PlanetoidI
from .nn.planetoid_t import PlanetoidT as PlanetoidT
from .nn.relational_classifier import RelationalClassifier as RelationalClassifier
from .sampler.context import Context as Context
from .sampler.walker import RandomWalker as RandomWalker
from .train.api import build_model as build_model
from .train.api import fit as fit
from .train.api import predict as predict
from .train.run import History as History
from .transforms.context_sampler import PlanetoidContextSampler as PlanetoidContextSampler
from .transforms.feature_graph import FeatureGraph as FeatureGraph
from .transforms.split_relations import SplitRelations as SplitRelations

__version__: str
