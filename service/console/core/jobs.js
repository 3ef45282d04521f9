// What several views read from the list of jobs.

const STORE_MODELS = ["train", "adapt", "import"];
const TAUGHT = ["recipe", "recordings", "read", "rest", "classes"];

export const isUnfinished = (job) => job?.state === "queued" || job?.state === "running";

/** The names under which unfinished jobs will store their models. */
export const promisedModels = (jobs) =>
  jobs.filter((job) => isUnfinished(job) && STORE_MODELS.includes(job.kind)).map((job) => job.request.model);

/** The latest cross-validation of what a `train` job learned. */
export function checkOf(training, jobs) {
  const taught = ({ request }) => JSON.stringify(TAUGHT.map((key) => request[key]));
  if (training?.kind !== "train") return undefined;
  return jobs.findLast((job) => job.kind === "cross_validate" && taught(job) === taught(training));
}

/** Why a model must not go live, if the check of its training found so. */
export function whyUnfit(model, jobs) {
  const training = jobs.findLast((job) => job.kind === "train" && job.result?.model_id === model.model_id);
  return checkOf(training, jobs)?.result?.unfit;
}
