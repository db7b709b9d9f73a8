from .segmentation import segmentation_figure as segmentation_figure
from .shapes import shape_density_figure as shape_density_figure
from .shapes import shape_fit_figure as shape_fit_figure
from .shapes import tracking_animation as tracking_animation
from .surface import surface_figure as surface_figure
