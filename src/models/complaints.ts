const anyOf = (...wordings: RegExp[]) => new RegExp(wordings.map(({ source }) => source).join("|"), "i");

/** What providers say, in a message or a code, when the status alone does not tell what to do next. */
export const complaints = {
  overflow: anyOf(
    // OpenAI, Azure, Groq, llama.cpp, LiteLLM, MiniMax
    /context[_ ]?(length|window|size)[_ ]?(has been )?exceed/,
    // OpenAI, Anthropic, llama.cpp, LM Studio, Together, Ollama
    /(exceed\w*|longer than|greater than|overflows) [\w' ]{0,30}context (length|window|size|limit)/,
    // vLLM, OpenRouter, DeepSeek, Mistral, xAI
    /maximum (context|prompt|model|allowed input) length/,
    // Anthropic, Bedrock, Z.ai
    /(prompt|input) (is )?too long/,
    // Gemini, Copilot
    /(input|prompt) token count.{0,40} exceeds/,
    // Groq, Cerebras
    /reduce the length of the messages/,
    // llama.cpp, of a text to embed
    /input.{0,30} is too large to process/,
    // Kimi
    /exceeded model token limit/,
  ),
  /** A 429 that waiting will not cure. */
  spentQuota: anyOf(
    /insufficient[_ ](quota|balance)/,
    /billing_(hard_limit_reached|not_active)/,
    // OpenAI, Anthropic
    /credit_balance_exhausted|spend_limit_(exceeded|reached)|organization_usage_limit_exceeded/,
    // Google sends a RetryInfo of seconds even when the quota is a day's.
    /"quota(Id|_limit)"\s*:\s*"\w*PerDay/,
    /\blimit: 0\b/,
  ),
  /** A 429 for one request that is larger than a whole minute's allowance of tokens. */
  overAllowance: /request too large for/i,
  textOnly: anyOf(
    /(image|vision|multi-?modal)[\w ]{0,20} (is|are) not (supported|enabled)/,
    /(not support|no endpoints found that support|missing data required for) (image|vision|multi-?modal)/,
    /not a multi-?modal model/,
    /image_url is only supported|unknown variant .image_url/,
  ),
};
