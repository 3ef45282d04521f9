from nervelane.pipelines.workers.process import serve

serve()
