from .page import Panels as Panels
from .page import Plot as Plot
from .page import write_page as write_page
from .writing import write_report as write_report
