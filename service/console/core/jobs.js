// What several views read from the list of jobs.

const STORE_MODELS = ["train", "adapt", "gestures", "learn", "import"];
const TAUGHT = ["recipe", "recordings", "background", "read", "rest", "classes", "joints"];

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

/** What the check of a model's training found, if there was one. */
export function scoreOf(model, jobs) {
  const training = jobs.findLast((job) => job.kind === "train" && job.result?.model_id === model.model_id);
  return checkOf(training, jobs)?.result;
}

/** Why a model must not go live, if that check found so. */
export const whyUnfit = (model, jobs) => scoreOf(model, jobs)?.unfit;
