/** By name. */
export const checksOf = ({ checks }) => Object.fromEntries(checks.map((check) => [check.name, check]));

export const healthOf = async (rota) => checksOf((await rota.operator.getHealth({})).health);
