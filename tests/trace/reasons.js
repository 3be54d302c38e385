// Added by reasons.rs to the page's own `steps.js` and `reasons.js`. For each trace, it reports the
// rule that the page gives for every callback that ran while another waited.

/** @type {Trace[]} */
const traces = JSON.parse(document.getElementById('traces')?.textContent ?? '');

parent.postMessage(
  traces.map((trace) => {
    const { steps } = readSteps(trace);
    return steps.flatMap((first) =>
      steps
        .filter((other) => wasWaiting(other, first))
        .map((other) => [first.index, other.index, whyBefore(first, other, trace.otherData).rule]),
    );
  }),
  '*',
);
