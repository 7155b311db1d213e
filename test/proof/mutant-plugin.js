export const mutantPlugin = () => undefined;
