extends: newstest
description: >
  Reranks t5-small's own 16-best lists, with a language model of native German and one of its own
  translations. It needs the data from `paratune fetch newstest-all`.

parameters:
  model: hf:google-t5/t5-small
  nbest: 16
  lm:
    native: ${steps.native-lm}
    translationese: ${steps.translationese-lm}
  model_resources: {gpus: 1, cpus: 1, memory: 8Gi}

steps:
  translationese:
    command: backtranslate
    options:
      - ${compute}
      - ${languages}
      - ${held_out}
      - {model: "${model}", mono: "${data}/mono/leipzig-news2020.en", forward: true}
      - {beam: 1, no-langid: true}
    resources: ${model_resources}
  translationese-lm:
    command: lm
    options: ["${languages}", "${held_out}", text: "${steps.translationese}"]
