import gc

from nervelane.pipelines.common.settings import skip_descriptions
from nervelane.pipelines.workers.process import serve

gc.set_threshold(50_000)  # Collections would take a tenth of the imports' time.
skip_descriptions()
serve()
